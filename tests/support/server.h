/* PostgreSQL servers of a test's own, on Unix sockets, to be killed, frozen and promoted. Any
 * failure here fails the test. A server dies with the thread that started it. */
#ifndef TESTS_SUPPORT_SERVER_H
#define TESTS_SUPPORT_SERVER_H

#include "tests/support/db.h"
#include "tests/support/program.h"

struct server {
    const char *folder;         /* of its socket: a `host` for libpq */
    struct test_db db;          /* the database "postgres"; `admin` is NULL while it is down */
    struct program *postmaster; /* likewise */
};

/* A new server. `settings` are lines of postgresql.conf, or "". */
struct server *server_create(const char *settings);

/* A standby that streams from `primary`, with its settings and then these. */
struct server *server_follow(struct server *primary, const char *settings);

/* Makes a standby a primary, and waits until it is. */
void server_promote(struct server *server);

/* Changes a setting that needs no restart, and waits until new sessions have it. */
void server_set(struct server *server, const char *name, const char *value);

/* SIGKILL for all its processes at once; and starting it again, after which it has recovered. */
void server_kill(struct server *server);
void server_restart(struct server *server);

/* A frozen server keeps its connections and takes new ones, but answers nothing. */
void server_freeze(struct server *server);
void server_thaw(struct server *server);

/* Kills it if it is up, and deletes its data. */
void server_remove(struct server *server);

#endif
