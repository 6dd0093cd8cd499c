/* Driving one command to its end on the calling thread. */
#ifndef HANDLERS_COMMAND_EXECUTE_H
#define HANDLERS_COMMAND_EXECUTE_H

#include "handlers/command/run.h"

/* gesta_execute(), with a committer or with zeros. */
gesta_status execute_with(gesta_store *store, gesta_value command, const gesta_call *call,
                          struct committer committer, gesta_value *reply, gesta_error *error);

#endif
