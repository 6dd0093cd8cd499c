#include "tests/support/pooler.h"

#include "tests/support/program.h"
#include "tests/support/test.h"

#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    NOBODY = 65534,
    POOL_SIZE = 20,
    SOCKET_PORT = 6432, /* names a Unix socket in a private folder */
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

static int free_port(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(probe, (struct sockaddr *)&address, size), 0);
    assert_int_equal(getsockname(probe, (struct sockaddr *)&address, &size), 0);
    close(probe);
    return ntohs(address.sin_port);
}

/* Makes a certificate, and gives the settings that use it. */
static const char *configure_tls(const char *folder, uid_t user)
{
    const char *key = text_of("%s/key.pem", folder);
    const char *certificate = text_of("%s/certificate.pem", folder);
    assert_exit(program_run((struct launch){
                    .argv = WORDS("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                                  "ec_paramgen_curve:prime256v1", "-nodes", "-subj",
                                  "/CN=localhost", "-keyout", key, "-out", certificate),
                    .user = user}),
                0);
    return text_of("listen_addr = 127.0.0.1\npkt_buf = 16384\nclient_tls_sslmode = require\n"
                   "client_tls_key_file = %s\nclient_tls_cert_file = %s\n",
                   key, certificate);
}

static const char *configure(const struct test_db *db, const char *folder, int pool_size, int port,
                             const char *settings)
{
    const char *path = text_of("%s/pgbouncer.ini", folder);
    const char *password = PQpass(db->admin);
    FILE *file = fopen(path, "we");
    assert_true(file &&
                fprintf(file,
                        "[databases]\n* = host=%s port=%s user=%s%s\n"
                        "[pgbouncer]\npool_mode = transaction\ndefault_pool_size = %d\n"
                        "max_client_conn = 500\nauth_type = any\nunix_socket_dir = %s\n"
                        "listen_port = %d\nlog_connections = 0\n"
                        "log_disconnections = 0\n%s",
                        PQhost(db->admin), PQport(db->admin), PQuser(db->admin),
                        *password ? text_of(" password='%s'", password) : "", pool_size, folder,
                        port, settings) > 0 &&
                fchmod(fileno(file), 0644) == 0 && fclose(file) == 0);
    return path;
}

static void start(struct test_db *db, int pool_size, bool has_tls)
{
    struct pooler *pooler = db->pooler = calloc(1, sizeof *pooler);
    if (!pooler)
        abort();
    pooler->folder = scratch_create();
    uid_t user = user_for(PQhost(db->admin));
    assert_true(!user || chown(pooler->folder, user, user) == 0);

    int port = has_tls ? free_port() : SOCKET_PORT;
    const char *settings = has_tls ? configure_tls(pooler->folder, user) : "";
    pooler->program = program_start((struct launch){
        .argv = WORDS("pgbouncer", configure(db, pooler->folder, pool_size, port, settings)),
        .env = WORDS(text_of("PATH=%s:/usr/sbin", getenv("PATH"))),
        .user = user});

    const char *dsn = text_of("%s host=%s port=%d", db->direct_dsn,
                              has_tls ? "127.0.0.1 sslmode=require" : pooler->folder, port);
    assert_true(strlen(dsn) < sizeof db->dsn);
    (void)snprintf(db->dsn, sizeof db->dsn, "%s", dsn);
    for (int polls = 0; PQping(dsn) != PQPING_OK; polls++, usleep(POLL_US))
        if (polls == MOST_POLLS)
            fail_msg("pgbouncer did not start: %s", program_finish(pooler->program)->err);
}

void pooler_start(struct test_db *db, int pool_size)
{
    start(db, pool_size, false);
}

void pooler_start_with_tls(struct test_db *db, int pool_size)
{
    start(db, pool_size, true);
}

void pooler_freeze(struct test_db *db)
{
    assert_int_equal(kill(db->pooler->program->pid, SIGSTOP), 0);
}

void pooler_thaw(struct test_db *db)
{
    assert_int_equal(kill(db->pooler->program->pid, SIGCONT), 0);
}

void pooler_stop(struct test_db *db)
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

void pooler_renew(struct test_db *db)
{
    pooler_stop(db);
    if (getenv("GESTA_TEST_POOLER"))
        pooler_start(db, POOL_SIZE);
}
