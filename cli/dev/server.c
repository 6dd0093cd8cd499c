/* Two locks, each on one byte of the file `lock`, order all runs on a data folder. The kernel drops
 * them when their holders die, so nothing is ever decided from a stale process id.
 *
 * USERS    Each run holds it shared. The server's parent process waits to get it exclusively
 *          and then stops the server: after the last run, however that ended.
 * CLUSTER  Held by whoever prepares the cluster, and inherited by every PostgreSQL process. */
#include "dev/server.h"

#include "report.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOCK_NAME "lock"

enum lock_byte {
    USERS,
    CLUSTER
};

enum {
    POLL_MS = 5,
    TIMEOUT_MS = 120000, /* a start may include crash recovery, and a stop a checkpoint */
    MAX_POLLS = TIMEOUT_MS / POLL_MS
};

static bool set_lock(int fd, int command, enum lock_byte byte, short type)
{
    struct flock range = {.l_type = type, .l_start = byte, .l_len = 1};
    return fcntl(fd, command, &range) == 0;
}

/* How others hold the lock: F_RDLCK, F_WRLCK or F_UNLCK. */
static int held_as(int fd, enum lock_byte byte)
{
    struct flock range = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
    return fcntl(fd, F_OFD_GETLK, &range) == 0 ? range.l_type : F_UNLCK;
}

/* The parent has a session of its own, so Ctrl-C in the command does not reach the server. */
static int run_parent(const struct server *server, const struct programs *programs,
                      struct program_files files)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "gesta-dev");

    struct socket_folder socket_folder;
    int lock = folder_open_file(&server->folder, LOCK_NAME, O_RDWR);
    pid_t postgres = lock < 0 ? -1 : cluster_start(programs, files, &socket_folder);
    if (postgres < 0)
        return EXIT_FAILED;

    /* It may outlive its run, so it must hold none of that run's locks and pipes. */
    lock = dup2(lock, 0);
    closefrom(1);
    set_lock(lock, F_OFD_SETLKW, USERS, F_WRLCK);
    cluster_stop(postgres, &socket_folder);
    return EXIT_OK;
}

static bool start(struct server *server, int cluster_lock)
{
    struct programs programs;
    struct program_files files = {.lock = cluster_lock, .log = folder_start_log(&server->folder)};
    if (files.log < 0)
        return false;
    if (cluster_prepare(&server->folder, &programs, &files)) {
        server->parent = fork();
        if (server->parent == 0)
            _exit(run_parent(server, &programs, files));
        if (server->parent < 0)
            report_errno("cannot start a process");
        close(files.cluster);
    }
    close(files.log);
    return server->parent > 0;
}

/* False on failure. It is not a failure if another run holds the cluster. */
static bool start_if_free(struct server *server)
{
    int lock = folder_open_file(&server->folder, LOCK_NAME, O_RDWR);
    if (lock < 0)
        return false;
    bool ok = !set_lock(lock, F_OFD_SETLK, CLUSTER, F_WRLCK) || start(server, lock);
    close(lock);
    return ok;
}

static bool await_ready(struct server *server)
{
    for (int polls = 0; polls < MAX_POLLS; polls++, usleep(POLL_MS * 1000)) {
        if (!set_lock(server->lock, F_OFD_SETLK, USERS, F_RDLCK)) {
            if (errno == EAGAIN)
                continue; /* the last server is being stopped */
            report_errno("cannot lock %s/" LOCK_NAME, server->folder.path);
            return false;
        }
        if (!server->parent && !start_if_free(server))
            return false;
        if (cluster_is_ready(&server->folder, &server->socket_folder))
            return true;
        if (server->parent && held_as(server->lock, CLUSTER) == F_UNLCK) {
            folder_report_log(&server->folder, "PostgreSQL did not start");
            return false;
        }
    }
    folder_report_log(&server->folder, "gave up waiting for PostgreSQL to start");
    return false;
}

static void await_stop(const struct server *server)
{
    for (int polls = 0; polls < MAX_POLLS; polls++, usleep(POLL_MS * 1000)) {
        int users = held_as(server->lock, USERS);
        bool has_parent = server->parent > 0 && waitpid(server->parent, NULL, WNOHANG) == 0;
        if (users == F_RDLCK)
            return;
        if (users == F_UNLCK && !has_parent && held_as(server->lock, CLUSTER) == F_UNLCK)
            return;
    }
    folder_report_log(&server->folder, "gave up waiting for PostgreSQL to stop");
}

bool server_join(struct server *server, const char *data)
{
    *server = (struct server){0};
    if (!folder_open(&server->folder, data))
        return false;
    server->lock = folder_open_file(&server->folder, LOCK_NAME, O_RDWR);
    if (server->lock >= 0 && await_ready(server))
        return true;
    /* A parent, if there is one, cleans up by itself. */
    if (server->lock >= 0)
        close(server->lock);
    close(server->folder.fd);
    return false;
}

void server_leave(struct server *server)
{
    set_lock(server->lock, F_OFD_SETLK, USERS, F_UNLCK);
    await_stop(server);
    close(server->lock);
    close(server->folder.fd);
}
