/* What an imported event's origin says about it. */
#ifndef DOMAIN_MODEL_ORIGIN_H
#define DOMAIN_MODEL_ORIGIN_H

#include <gesta/raw.h>

/* The mark is a member of the origin, so that it is exported with the event. */
#define ORIGIN_HANDLED "\"gestahandled\":true"

/* Whether the event was imported as history, on which listeners with effects do not act again. */
bool imported_is_handled(const gesta_record *record);

#endif
