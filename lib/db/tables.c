#include "lib/db/tables.h"

#include "domain/base/clock.h"
#include "lib/db/call.h"
#include "lib/os/backoff.h"
#include "lib/pg/session.h"

enum {
    LONGEST_PAUSE_US = 200000
};

static gesta_status try_setup(struct session *session, const struct sql_setup *setup,
                              gesta_error *error)
{
    gesta_status status = session_begin(session, error);
    if (!status)
        status = session_call(session, CALL("run_setup", setup->name, setup->sql), NULL, error);
    return status ? status : session_script(session, "COMMIT", error);
}

/* A role's lock_timeout keeps an ALTER TABLE from blocking its table for long. It is no reason to
 * give up while there is time. */
static gesta_status run_setup(struct session *session, const struct sql_setup *setup,
                              gesta_error *error)
{
    int64_t deadline_us = time_monotonic_us() + session->timeout_us;
    for (unsigned tries = 1; try_setup(session, setup, error); tries++) {
        bool met_lock = error_has_state(error, "55P03");
        if (!met_lock || !poll_pause(tries, LONGEST_PAUSE_US, deadline_us))
            return error_wrap(error, met_lock ? GESTA_BUSY : error->status, "setup \"%s\"",
                              setup->name);
    }
    return error_clear(error);
}

gesta_status db_run_setups(const struct target *target, const struct sql_setup *setups,
                           size_t count, int64_t timeout_us, gesta_error *error)
{
    if (!count)
        return GESTA_OK;

    struct session session;
    gesta_status status = session_open(&session, target, timeout_us, error);
    for (size_t i = 0; !status && i < count; i++)
        status = run_setup(&session, &setups[i], error);
    session_close(&session);
    return status;
}

gesta_status db_check_setup(const struct db *db, const struct sql_setup *setup, int64_t deadline_us,
                            gesta_error *error)
{
    gesta_status status =
        db_call(db, CALL("check_setup", setup->name, setup->sql), deadline_us, NULL, error);
    return status ? error_wrap(error, status, "setup \"%s\"", setup->name) : GESTA_OK;
}

gesta_status db_check_search_path(const struct db *db, int64_t deadline_us, gesta_error *error)
{
    return db_call(db, (struct call){.function = "check_path"}, deadline_us, NULL, error);
}

gesta_status db_claim_tables(const struct db *db, const gesta_subscription *projection,
                             enum occasion occasion, int64_t deadline_us, gesta_error *error)
{
    static const char *const occasions[] = {
        [AT_OPEN] = "open", [AT_START] = "start", [AT_RUN] = "run"};
    gesta_arena scratch = {0};
    return db_call_built(
        db, &scratch,
        CALL("claim_tables", projection->name, json_of_names(&scratch, projection->tables),
             NUMBER(projection->at_flush), NUMBER(projection->skips_history), occasions[occasion]),
        deadline_us, NULL, error);
}

gesta_status db_stage_empty_tables(gesta_unit *unit, const gesta_subscription *subscription)
{
    const char *names = json_of_names(&unit->arena, subscription->tables);
    return db_stage(unit, CALL("empty_tables", subscription->name, names), GESTA_ANY_ROWS);
}

gesta_status db_assign_table(const struct db *db, const char *table, const char *projection,
                             int64_t deadline_us, gesta_error *error)
{
    PGresult *rows;
    gesta_error failure;
    if (db_call_once(db, CALL("assign_table", table, projection), deadline_us, &rows, &failure)) {
        bool is_misspelt = error_has_state(&failure, "22023");
        if (is_misspelt)
            error_set(&failure, GESTA_INVALID, "a table is written as in SQL: NAME or SCHEMA.NAME");
        return error_copy(error, &failure);
    }

    bool exists = column_bool(rows, 0, 0);
    PQclear(rows);
    return exists ? GESTA_OK : error_set(error, GESTA_NOT_FOUND, "there is no table %s", table);
}
