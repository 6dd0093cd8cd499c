/* A private server that lives as long as any run of `gesta dev` uses its data folder. */
#ifndef CLI_DEV_SERVER_H
#define CLI_DEV_SERVER_H

#include "dev/cluster.h"

struct server {
    struct folder folder;
    struct socket_folder socket_folder;
    int lock;
    pid_t parent; /* the server's parent process, if this run started it; else 0 */
};

/* Starts the server of the folder `data`, or of the default one, unless it is running, and waits
 * until it takes connections. */
bool server_join(struct server *server, const char *data);

/* If no other run uses the server, waits until it has stopped. */
void server_leave(struct server *server);

#endif
