/* Reading times as other systems write them. */
#ifndef DOMAIN_BASE_LENIENT_TIME_H
#define DOMAIN_BASE_LENIENT_TIME_H

#include <gesta/time.h>

/* Takes RFC 3339, and also a space for the T, no seconds, and zones such as +01, +0100 and UTC. A
 * time without a zone is refused, since any guess might be hours out. */
bool time_parse_lenient(const char *text, gesta_time *time);

#endif
