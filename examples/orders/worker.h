/* `orders worker`, and running it as a child process. A function that returns false has printed
 * why. */
#ifndef ORDERS_WORKER_H
#define ORDERS_WORKER_H

#include <gesta/gesta.h>

#include <sys/types.h>

/* Runs the store's sagas and subscriptions until SIGTERM or SIGINT. */
gesta_status worker_run(gesta_store *store, gesta_error *error);

/* For --freeze: has the process stop itself when it is about to commit a confirmation. */
void worker_wire_freeze(gesta_domain *domain);

/* Starts a worker, on the store that the environment names, that cannot outlive this process. */
bool worker_spawn(bool freezes, pid_t *child);

bool worker_await_freeze(pid_t child);

/* Sends SIGTERM or SIGKILL, unless `*child` is 0, waits for the end and sets it to 0. */
bool worker_end(pid_t *child, int signal);

#endif
