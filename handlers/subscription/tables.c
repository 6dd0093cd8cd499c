#include "handlers/subscription/tables.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "domain/type/type.h"
#include "lib/pg/session.h"

enum {
    LONGEST_PAUSE_US = 200000
};

/* A role's lock_timeout keeps an ALTER TABLE from blocking its table for long. It is no reason to
 * give up while there is time. */
static gesta_status run_setup(struct session *session, const struct sql_setup *setup,
                              gesta_error *error)
{
    int64_t deadline_us = time_monotonic_us() + session->timeout_us;
    for (unsigned tries = 1;; tries++) {
        if (!session_begin(session, error) &&
            !session_call(session, CALL("run_setup", setup->name, setup->sql), NULL, error) &&
            !session_script(session, "COMMIT", error))
            return error_clear(error);

        bool met_lock = error_has_state(error, "55P03");
        if (!met_lock || !poll_pause(tries, LONGEST_PAUSE_US, deadline_us))
            return error_wrap(error, met_lock ? GESTA_BUSY : error->status, "setup \"%s\"",
                              setup->name);
    }
}

/* On a connection of their own, since they may change its settings. */
static gesta_status run_setups(const gesta_store *store, gesta_error *error)
{
    const gesta_domain *domain = store->binding.domain;
    if (!domain->setup_count)
        return GESTA_OK;

    struct session session;
    gesta_status status =
        session_open(&session, &store->target, store_timeout_us(store, NULL), error);
    for (size_t i = 0; !status && i < domain->setup_count; i++)
        status = run_setup(&session, &domain->setups[i], error);
    session_close(&session);
    return status;
}

static gesta_status check_setups(gesta_store *store, gesta_error *error)
{
    const gesta_domain *domain = store->binding.domain;
    for (size_t i = 0; i < domain->setup_count; i++) {
        const struct sql_setup *setup = &domain->setups[i];
        if (store_call(store, CALL("check_setup", setup->name, setup->sql),
                       store_deadline_us(store, NULL), NULL, error))
            return error_wrap(error, error->status, "setup \"%s\"", setup->name);
    }
    return GESTA_OK;
}

gesta_status tables_set_up(gesta_store *store, bool may_migrate, gesta_error *error)
{
    return may_migrate ? run_setups(store, error) : check_setups(store, error);
}

gesta_status tables_claim(gesta_store *store, const gesta_subscription *given,
                          enum occasion occasion, int64_t deadline_us, gesta_error *error)
{
    static const char *const occasions[] = {
        [AT_OPEN] = "open", [AT_START] = "start", [AT_RUN] = "run"};
    gesta_arena arena = {0};
    const char *names = json_of_names(&arena, given->tables);
    gesta_status status =
        names ? store_call(store,
                           CALL("claim_tables", given->name, names, NUMBER(given->at_flush),
                                NUMBER(given->skips_history), occasions[occasion]),
                           deadline_us, NULL, error)
              : error_no_memory(error);
    arena_free(&arena);
    return status;
}

static bool has_tables(const gesta_domain *domain)
{
    for (size_t i = 0; i < domain->subscription_count; i++)
        if (domain->subscriptions[i]->given.tables)
            return true;
    return domain->setup_count;
}

gesta_status tables_open(gesta_store *store, gesta_error *error)
{
    const gesta_domain *domain = store->binding.domain;
    if (!has_tables(domain))
        return GESTA_OK;

    gesta_status status = store_call(store, (struct call){.function = "check_path"},
                                     store_deadline_us(store, NULL), NULL, error);
    for (size_t i = 0; !status && i < domain->subscription_count; i++) {
        const gesta_subscription *given = &domain->subscriptions[i]->given;
        if (given->tables &&
            tables_claim(store, given, AT_OPEN, store_deadline_us(store, NULL), error))
            status = error_wrap(error, error->status, "projection \"%s\"", given->name);
    }
    return status;
}

gesta_status gesta_table_assign(gesta_store *store, const char *table, const char *projection,
                                const gesta_call *call, gesta_error *error)
{
    error_clear(error);
    gesta_status status = type_check_name("a table", table ? table : "", error);
    if (status || (projection && (status = type_check_name("a projection", projection, error))) ||
        (status = store_refuse_transaction(call, "gesta_table_assign()", error)))
        return status;

    struct job *answer = NULL;
    gesta_error failure;
    status = store_call_once(store, CALL("assign_table", table, projection),
                             store_deadline_us(store, call), &answer, &failure);
    if (status && error_has_state(&failure, "22023"))
        status =
            error_set(&failure, GESTA_INVALID, "a table is written as in SQL: NAME or SCHEMA.NAME");
    else if (!status && !column_bool(answer->rows, 0, 0))
        status = error_set(&failure, GESTA_NOT_FOUND, "there is no table %s", table);
    job_free(answer);
    return status ? error_copy(error, &failure) : GESTA_OK;
}
