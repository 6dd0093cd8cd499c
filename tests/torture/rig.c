#include "tests/torture/rig.h"

#include "tests/support/random.h"
#include "tests/support/test.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    POLL_US = 50000,
    SETTLING_POLLS = 2400
};

volatile sig_atomic_t rig_interrupted;

static const char client_program[] = PROGRAM_DIR "/torture-client";
static const char checker_program[] = PROGRAM_DIR "/torture-check";

/* A kill loses each commit that has not asked to be durable. Little WAL makes recovery quick.
 *
 * Each statement's duration is logged, although to nowhere. Having logged, the server looks for a
 * cancel, and so may raise one for a transaction that has just committed. */
static const char settings[] = "synchronous_commit = off\nwal_writer_delay = 10s\n"
                               "max_prepared_transactions = 50\nshared_buffers = 128MB\n"
                               "max_wal_size = 32MB\nfull_page_writes = off\n"
                               "log_min_duration_statement = 0\nlog_parameter_max_length = 0\n"
                               "log_min_messages = log\nlog_destination = ''\n";

static void interrupt(UNUSED int signal)
{
    rig_interrupted = 1;
}

static void heed_interruption(void)
{
    if (rig_interrupted)
        fail_msg("%s", "interrupted");
}

int rig_setup(void **state)
{
    (void)signal(SIGINT, interrupt);
    (void)signal(SIGTERM, interrupt);
    (void)signal(SIGHUP, interrupt);
    struct rig *rig = *state = calloc(1, sizeof *rig);
    if (!rig)
        return -1;
    rig->folder = scratch_create();
    rig->path = text_of("%s/history", rig->folder);
    return 0;
}

static void stop_proxies(struct rig *rig)
{
    for (int i = 0; i < STORES; i++) {
        if (rig->proxies[i])
            proxy_stop(rig->proxies[i]);
        rig->proxies[i] = NULL;
    }
}

/* Ends what a run has left, even one that failed half way. */
static void clear(struct rig *rig)
{
    for (int slot = 0; slot < CLIENTS; slot++)
        if (rig->clients[slot])
            rig_kill_client(rig, slot);
    stop_proxies(rig);
    if (rig->history)
        munmap(rig->history, sizeof *rig->history);
    unlink(rig->path);
}

int rig_teardown(void **state)
{
    struct rig *rig = *state;
    for (int i = 0; i < STORES && rig->servers[i]; i++) /* first: a proxy may wait for one */
        server_remove(rig->servers[i]);
    clear(rig);
    scratch_remove(rig->folder);
    free(rig);
    return 0;
}

void rig_reset(struct rig *rig)
{
    heed_interruption();
    clear(rig);
    rig->history = history_map(rig->path);
    rig->complaints = "";
    for (int i = 0; i < STORES; i++) {
        if (!rig->servers[i])
            rig->servers[i] = server_create(settings);
        struct test_db *db = &rig->servers[i]->db;
        gesta_error error;
        db_run(db, "DROP SCHEMA IF EXISTS gesta CASCADE");
        assert_status(
            gesta_schema_migrate(&(gesta_options){.dsn = db->dsn, .schema = "gesta"}, &error),
            GESTA_OK, error);
        db_run(db, "SET LOCAL synchronous_commit = on; CREATE TABLE gesta.receipt (op int);"
                   "CREATE TABLE gesta.mirror (arrival bigserial, position bigint);"
                   "CREATE TABLE gesta.directory (card int, subject uuid, alias text);"
                   "CREATE INDEX ON gesta.directory (subject)");
    }
}

static const char *dsn_of(const struct rig *rig, int store)
{
    return rig->proxies[store] ? proxy_dsn(rig->proxies[store]) : rig->servers[store]->db.dsn;
}

void rig_start_client(struct rig *rig, int slot)
{
    rig->clients[slot] = program_start(
        (struct launch){.argv = WORDS(client_program, rig->path, text_of("%d", slot),
                                      text_of("%u", (unsigned)random_next(&rig->seed)),
                                      dsn_of(rig, 0), dsn_of(rig, 1))});
}

static void bury(struct rig *rig, int slot, int signal)
{
    const struct program *client = program_finish(rig->clients[slot]);
    rig->clients[slot] = NULL;
    if (*client->out || *client->err || client->signal != signal || client->code > 0)
        rig->complaints =
            text_of("%sA good guest: a client ended with code %d, signal %d: %.2000s%.4000s\n",
                    rig->complaints, client->code, client->signal, client->out, client->err);
}

void rig_kill_client(struct rig *rig, int slot)
{
    kill(rig->clients[slot]->pid, SIGKILL);
    bury(rig, slot, SIGKILL);
}

void rig_start(struct rig *rig)
{
    for (int i = 0; i < STORES; i++)
        rig->proxies[i] = proxy_start(&rig->servers[i]->db);
    for (int slot = 0; slot < CLIENTS; slot++)
        rig_start_client(rig, slot);
}

static void stop_clients(struct rig *rig)
{
    rig->history->phase = STOPPING;
    for (int slot = 0; slot < CLIENTS; slot++)
        if (rig->clients[slot])
            bury(rig, slot, 0);
}

static bool is_settled(struct rig *rig, int store)
{
    const struct trail *trail = &rig->history->trails[store];
    int count = trail->count;
    return db_number(&rig->servers[store]->db,
                     "SELECT count(*) FROM (SELECT max(position) FROM gesta.event) last "
                     "WHERE max = %lld AND max = (SELECT min(position) FROM gesta.subscription) "
                     "AND NOT EXISTS (SELECT FROM pg_prepared_xacts) "
                     "AND NOT EXISTS (SELECT FROM gesta.scheduled_command WHERE state = 'waiting')",
                     count ? (long long)trail->positions[count - 1] : 0);
}

/* If the work is never finished, the checker says what is missing. */
void rig_settle(struct rig *rig, int greetings)
{
    heed_interruption();
    stop_clients(rig);
    stop_proxies(rig);
    for (int i = 0; i < STORES; i++) /* so that no commit of unknown outcome can still land */
        db_await(&rig->servers[i]->db, "SELECT count(*) = 1 FROM pg_stat_activity "
                                       "WHERE backend_type = 'client backend'");
    rig->history->greetings = greetings;
    rig->history->phase = SETTLING;
    for (int slot = 0; slot < STORES; slot++)
        rig_start_client(rig, slot);
    for (int polls = 0; polls < SETTLING_POLLS && !rig_interrupted; polls++, usleep(POLL_US))
        if (rig->history->settlers_done == STORES && is_settled(rig, 0) && is_settled(rig, 1))
            break;
    heed_interruption();
    stop_clients(rig);
}

struct program *rig_check(struct rig *rig)
{
    return RUN(checker_program, rig->path, dsn_of(rig, 0), dsn_of(rig, 1));
}
