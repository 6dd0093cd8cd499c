/* A store that is already there. These report a failure, and give an exit code. */
#ifndef CLI_STORE_H
#define CLI_STORE_H

#include "subcommand.h"

#include <jansson.h>

/* Installs and upgrades nothing, so that a mistyped schema is an error. */
int store_open(const struct arguments *arguments, gesta_store **store);

/* The store's status, for json_decref(). */
int store_read_status(gesta_store *store, json_t **status);

#endif
