/* A timestamptz as PostgreSQL writes it in JSON. Outside UTC that is not always RFC 3339: the
 * offset of an old time has seconds, and the first and last hours of our range lie in the years 1
 * BC and 10000. */
#ifndef DOMAIN_JSON_SQL_TIME_H
#define DOMAIN_JSON_SQL_TIME_H

#include <gesta/time.h>

bool sql_time_parse(const char *text, gesta_time *time);

#endif
