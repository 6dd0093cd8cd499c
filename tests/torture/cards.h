/* The part of the domain that has personal data: the rules of history.h for cards. */
#ifndef TESTS_TORTURE_CARDS_H
#define TESTS_TORTURE_CARDS_H

#include <gesta/gesta.h>

extern const gesta_type card_request_type; /* a struct request, of a kind from ENROL on */
extern const gesta_reason alias_taken, badge_taken;

void cards_wire(gesta_domain *domain);

#endif
