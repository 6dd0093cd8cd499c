/* The one format in which subcommands print events: CloudEvents 1.0, as JSON lines. */
#ifndef CLI_CLOUDEVENT_H
#define CLI_CLOUDEVENT_H

#include "output.h"

#include <gesta/raw.h>

/* A gesta_record_visitor whose context is a struct output. False once a write has failed. */
bool cloudevent_print(void *output, const gesta_record *record);

#endif
