/* The HTTP server. Each connection has a thread, which simply waits in gesta_execute(): the store
 * merges the commands of all threads into shared transactions. */
#ifndef WALLET_SERVER_H
#define WALLET_SERVER_H

#include "api.h"

#include <netdb.h>

/* Prints the URL that it listens on, serves until SIGTERM or SIGINT, and then finishes the requests
 * that are under way. False, with the cause on stderr, if it could not start. */
bool server_run(struct wallet *wallet, const struct addrinfo *address);

#endif
