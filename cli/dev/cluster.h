/* The PostgreSQL cluster in a data folder, and the folder of its socket. */
#ifndef CLI_DEV_CLUSTER_H
#define CLI_DEV_CLUSTER_H

#include "dev/folder.h"
#include "dev/programs.h"

#define CLUSTER_ROLE "postgres"
#define CLUSTER_PORT "5432" /* only names the socket */

/* A socket's path must be short, so it cannot be in the data folder. The name is random and new
 * for each start, so nobody can plant it. */
#define SOCKET_FOLDER_PREFIX "/tmp/gesta-dev-"
struct socket_folder {
    char path[sizeof SOCKET_FOLDER_PREFIX "XXXXXX"];
};

/* Finds the programs, makes the cluster if there is none, clears what a killed server left, and
 * sets `files->cluster`. The caller holds `files->lock`, so no server of ours is running. */
bool cluster_prepare(const struct folder *folder, struct programs *programs,
                     struct program_files *files);

/* Makes a socket folder and starts the server. -1 on failure. */
pid_t cluster_start(const struct programs *programs, struct program_files files,
                    struct socket_folder *socket_folder);

/* Shuts down the server that cluster_start() gave, waits for it, and removes the socket folder. */
void cluster_stop(pid_t server, const struct socket_folder *socket_folder);

/* Whether a server takes connections, and if so where. */
bool cluster_is_ready(const struct folder *folder, struct socket_folder *socket_folder);

#endif
