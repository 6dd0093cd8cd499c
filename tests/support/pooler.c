#include "tests/support/pooler.h"

#include "tests/support/program.h"
#include "tests/support/test.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    NOBODY = 65534,
    POOL_SIZE = 20,
    POLL_US = 2000,
    MOST_POLLS = 15000
};

struct pooler {
    const char *folder;
    struct program *program;
};

/* It refuses to run as root, and must be able to reach the server's socket. */
static uid_t user_for(const char *host)
{
    struct stat folder;
    if (geteuid())
        return 0;
    return stat(text_of("%s/.", host), &folder) == 0 && folder.st_uid ? folder.st_uid : NOBODY;
}

static const char *configure(const struct db *db, const char *folder, int pool_size)
{
    const char *path = text_of("%s/pgbouncer.ini", folder);
    const char *password = PQpass(db->admin);
    FILE *file = fopen(path, "we");
    assert_true(file &&
                fprintf(file,
                        "[databases]\n* = host=%s port=%s user=%s%s\n"
                        "[pgbouncer]\npool_mode = transaction\ndefault_pool_size = %d\n"
                        "max_client_conn = 500\nauth_type = any\nunix_socket_dir = %s\n"
                        "listen_port = 6432\nlog_connections = 0\n"
                        "log_disconnections = 0\n",
                        PQhost(db->admin), PQport(db->admin), PQuser(db->admin),
                        *password ? text_of(" password='%s'", password) : "", pool_size,
                        folder) > 0 &&
                fchmod(fileno(file), 0644) == 0 && fclose(file) == 0);
    return path;
}

void pooler_start(struct db *db, int pool_size)
{
    struct pooler *pooler = db->pooler = calloc(1, sizeof *pooler);
    if (!pooler)
        abort();
    pooler->folder = scratch_create();
    uid_t user = user_for(PQhost(db->admin));
    assert_true(!user || chown(pooler->folder, user, user) == 0);
    pooler->program = program_start(
        (struct launch){.argv = WORDS("pgbouncer", configure(db, pooler->folder, pool_size)),
                        .env = WORDS(text_of("PATH=%s:/usr/sbin", getenv("PATH"))),
                        .user = user});
    const char *dsn = text_of("%s host=%s port=6432", db->direct_dsn, pooler->folder);
    assert_true(strlen(dsn) < sizeof db->dsn);
    (void)snprintf(db->dsn, sizeof db->dsn, "%s", dsn);
    for (int polls = 0; PQping(dsn) != PQPING_OK; polls++, usleep(POLL_US))
        if (polls == MOST_POLLS)
            fail_msg("pgbouncer did not start: %s", program_finish(pooler->program)->err);
}

void pooler_stop(struct db *db)
{
    if (!db->pooler)
        return;
    assert_int_equal(kill(db->pooler->program->pid, SIGKILL), 0);
    program_finish(db->pooler->program);
    scratch_remove(db->pooler->folder);
    free(db->pooler);
    db->pooler = NULL;
    memcpy(db->dsn, db->direct_dsn, sizeof db->dsn);
}

void pooler_renew(struct db *db)
{
    pooler_stop(db);
    if (getenv("GESTA_TEST_POOLER"))
        pooler_start(db, POOL_SIZE);
}
