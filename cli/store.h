/* Opening the store for a subcommand. These report a failure, and give an exit code. Only
 * `gesta migrate` upgrades one, since that shuts out the programs that are using it. */
#ifndef CLI_STORE_H
#define CLI_STORE_H

#include "subcommand.h"

#include <jansson.h>

/* Installs nothing, so that a mistyped schema is an error. */
int store_open(const struct arguments *arguments, gesta_store **store);

/* Installs a store if the schema holds none. */
int store_open_or_install(const gesta_options *given, gesta_store **store);

/* The store's status, for json_decref(). */
int store_read_status(gesta_store *store, json_t **status);

#endif
