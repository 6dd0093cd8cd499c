/* Watching and holding a store's commits, to force an interleaving. */
#ifndef TESTS_SUPPORT_GATE_H
#define TESTS_SUPPORT_GATE_H

#include <gesta/store.h>

/* While they are held, commits gather in the engine's queue, and reads go on. */
void hold_commits(gesta_store *store, bool held);

size_t waiting_commits(gesta_store *store);

/* Whether a commit is waiting that the server has turned away before. */
bool has_busy_job(gesta_store *store);

#endif
