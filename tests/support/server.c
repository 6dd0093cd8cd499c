#include "tests/support/server.h"

#include "tests/support/test.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/shm.h>
#include <unistd.h>

enum {
    NOBODY = 65534,
    POLL_US = 5000,
    MOST_POLLS = 12000,
    MOST_PROCESSES = 256
};

/* A killed process loses nothing that it has written, so there is no need for fsync. */
static const char defaults[] = "listen_addresses = ''\nfsync = off\nshared_buffers = 16MB\n"
                               "dynamic_shared_memory_type = mmap\nwal_keep_size = 64MB\n"
                               "wal_retrieve_retry_interval = 50ms\n";

/* One of the server's programs, which refuse to run as root. Debian keeps them off PATH. */
static struct program *launch(const char *const *argv)
{
    static const char *folder;
    if (!folder)
        folder = assert_exit(RUN("sh", "-c",
                                 "p=$(command -v initdb || ls -v /usr/lib/postgresql/*/bin/initdb "
                                 "/usr/pgsql-*/bin/initdb | tail -n 1) && "
                                 "printf %s \"$(dirname \"$(realpath \"$p\")\")\""),
                             0)
                     ->out;
    return program_start((struct launch){.argv = argv,
                                         .env = WORDS(text_of("PATH=%s:/usr/bin:/bin", folder)),
                                         .folder = "/",
                                         .user = geteuid() ? 0 : NOBODY});
}

static const char *data_of(const struct server *server)
{
    return text_of("%s/data", server->folder);
}

static struct server *server_new(void)
{
    struct server *server = calloc(1, sizeof *server);
    if (!server)
        abort();
    server->folder = scratch_create();
    assert_true(geteuid() || chown(server->folder, NOBODY, NOBODY) == 0);
    (void)snprintf(server->db.name, sizeof server->db.name, "postgres");
    (void)snprintf(server->db.dsn, sizeof server->db.dsn,
                   "host=%s port=5432 user=postgres dbname=postgres", server->folder);
    return server;
}

static struct server *configure_and_start(struct server *server, const char *settings)
{
    FILE *file = fopen(text_of("%s/postgresql.conf", data_of(server)), "ae");
    assert_true(file && fprintf(file, "%s%s\n", defaults, settings) > 0 && fclose(file) == 0);
    server_restart(server);
    return server;
}

struct server *server_create(const char *settings)
{
    struct server *server = server_new();
    assert_exit(program_finish(launch(WORDS("initdb", "--no-sync", "--auth=trust", "--no-locale",
                                            "--encoding=UTF8", "--username=postgres",
                                            "--wal-segsize=1", data_of(server)))),
                0);
    return configure_and_start(server, settings);
}

struct server *server_follow(struct server *primary, const char *settings)
{
    struct server *server = server_new();
    assert_exit(program_finish(launch(WORDS("pg_basebackup", "--no-sync", "--checkpoint=fast",
                                            "--write-recovery-conf", "--no-manifest", "-d",
                                            primary->db.dsn, "-D", data_of(server)))),
                0);
    return configure_and_start(server, settings);
}

void server_restart(struct server *server)
{
    server->postmaster =
        launch(WORDS("postgres", "-D", data_of(server), "-k", server->folder, "-p", "5432"));
    for (int polls = 0; PQping(server->db.dsn) != PQPING_OK; polls++, usleep(POLL_US))
        if (polls == MOST_POLLS)
            fail_msg("the server did not start: %s", program_finish(server->postmaster)->err);
    server->db.admin = db_connect(&server->db);
}

void server_promote(struct server *server)
{
    db_run(&server->db, "SELECT pg_promote(wait => false)");
    db_await(&server->db, "SELECT NOT pg_is_in_recovery()");
}

void server_set(struct server *server, const char *name, const char *value)
{
    db_run(&server->db, "ALTER SYSTEM SET %s = '%s'", name, value);
    db_run(&server->db, "SELECT pg_reload_conf()");
    db_await(&server->db, text_of("SELECT current_setting('%s') = '%s'", name, value));

    /* Commits wait for a standby only once the checkpointer has reloaded the setting too. */
    if (strcmp(name, "synchronous_standby_names") == 0)
        db_run(&server->db, "CHECKPOINT");
}

/* A process's state as ps shows it, or 'X' if it is gone. */
static char state_of(pid_t pid, pid_t *parent)
{
    char text[512];
    (void)snprintf(text, sizeof text, "/proc/%d/stat", pid);
    FILE *file = fopen(text, "re");
    const char *rest = file && fgets(text, sizeof text, file) ? strrchr(text, ')') : NULL;
    if (file)
        (void)fclose(file);
    *parent = rest ? (pid_t)strtol(rest + 3, NULL, 10) : 0;
    return (char)(rest ? rest[2] : 'X');
}

static void await_state(pid_t pid, const char *states)
{
    for (int polls = 0; !strchr(states, state_of(pid, &(pid_t){0})); polls++, usleep(POLL_US))
        assert_true(polls < MOST_POLLS);
}

/* Each child leads a process group of its own. The postmaster is stopped first, so that it neither
 * starts nor reaps one meanwhile. */
static void signal_all(const struct server *server, int signal, const char *awaited_states)
{
    pid_t pids[MOST_PROCESSES] = {server->postmaster->pid};
    size_t count = 1;
    assert_int_equal(kill(pids[0], SIGSTOP), 0);
    await_state(pids[0], "T");
    DIR *all = opendir("/proc");
    for (const struct dirent *entry; all && count < MOST_PROCESSES && (entry = readdir(all));) {
        pid_t parent = 0;
        pids[count] = (pid_t)strtol(entry->d_name, NULL, 10);
        state_of(pids[count], &parent);
        count += parent == pids[0];
    }
    assert_true(all && closedir(all) == 0);
    for (size_t i = count; i-- > 0;)
        kill(pids[i], signal);
    for (size_t i = 0; awaited_states && i < count; i++)
        await_state(pids[i], awaited_states);
}

void server_freeze(struct server *server)
{
    signal_all(server, SIGSTOP, "TZX");
}

void server_thaw(struct server *server)
{
    signal_all(server, SIGCONT, NULL);
}

/* The seventh line of the lock file has the key and id of a segment that would outlive it. */
static void drop_shared_memory(const struct server *server)
{
    const char *path = text_of("%s/postmaster.pid", data_of(server));
    char *rest = NULL;
    (void)strtoull(text_lines(text_of_file(path), &(size_t){0})[6], &rest, 10);
    assert_int_equal(shmctl((int)strtol(rest, NULL, 10), IPC_RMID, NULL), 0);
}

void server_kill(struct server *server)
{
    server_freeze(server);
    signal_all(server, SIGKILL, "ZX");
    program_finish(server->postmaster);
    drop_shared_memory(server);
    PQfinish(server->db.admin);
    server->postmaster = NULL;
    server->db.admin = NULL;
}

void server_remove(struct server *server)
{
    if (server->postmaster)
        server_kill(server);
    scratch_remove(server->folder);
    free(server->db.text);
    free(server);
}
