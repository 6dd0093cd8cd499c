/* The one format in which subcommands print events: CloudEvents 1.0, as JSON lines. */
#ifndef CLI_CLOUDEVENT_H
#define CLI_CLOUDEVENT_H

#include <gesta/raw.h>

#include <stdio.h>

/* False when out of memory. A failed write shows in ferror(). */
bool cloudevent_print(FILE *out, const gesta_record *record);

#endif
