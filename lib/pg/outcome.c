#include "lib/pg/outcome.h"

#include "domain/base/error.h"

#include <stdio.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

static bool starts_with_any(const char *text, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; text && i < count; i++)
        if (strncmp(text, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

static bool confirms_commit(PGresult *result)
{
    static const char *const tags[] = {"COMMIT", "PREPARE TRANSACTION", "ROLLBACK PREPARED"};
    return starts_with_any(PQcmdStatus(result), tags, COUNT(tags));
}

/* Whether an error is one that nothing after a commit raises. */
static bool precedes_commit(const PGresult *result)
{
    static const char *const states[] = {
        "0A",    /* what cannot be prepared */
        "22",    /* bad data, in a deferred trigger */
        "23",    /* a deferred constraint */
        "25",    /* the wrong state of transaction, as on a read-only server */
        "40001", /* a serialization failure */
        "40P01", /* a deadlock */
        "42",    /* bad SQL, a lack of rights, or no such prepared transaction */
        "55000", /* prepared transactions are disabled, or this one is busy */
        "GE",    /* the library's own */
        "P0"};   /* PL/pgSQL's own */
    /* These raise states that could also come later: a trigger's RAISE has any that it likes, and
     * a full table of prepared transactions counts as a lack of memory. */
    static const char *const functions[] = {"exec_stmt_raise", "MarkAsPreparing"};

    return starts_with_any(PQresultErrorField(result, PG_DIAG_SQLSTATE), states, COUNT(states)) ||
           starts_with_any(PQresultErrorField(result, PG_DIAG_SOURCE_FUNCTION), functions,
                           COUNT(functions));
}

/* A FATAL ends the connection, and an error without a state is libpq's own. */
gesta_status outcome_describe(const PGresult *result, gesta_error *error)
{
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *severity = PQresultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED);
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (!state || !message || !severity || strcmp(severity, "ERROR") != 0)
        return error_set(error, GESTA_UNAVAILABLE, "the connection was lost: %s",
                         PQresultErrorMessage(result));

    /* The library's own functions raise GE001 to GE003, for these. */
    static const gesta_status own[] = {GESTA_INCOMPATIBLE, GESTA_INVALID, GESTA_MISUSE};
    if (strncmp(state, "GE00", 4) == 0 && state[4] >= '1' && state[4] <= '3')
        error_set(error, own[state[4] - '1'], "%s", message);
    else
        error_set(error, GESTA_FAILED, "the server said: %s", message);
    (void)snprintf(error->sqlstate, sizeof error->sqlstate, "%s", state);
    return error->status;
}

void outcome_init(struct outcome *outcome)
{
    error_clear(&outcome->failure);
    outcome->has_committed = outcome->may_follow_commit = false;
}

bool outcome_note(struct outcome *outcome, PGresult *result, bool may_commit)
{
    ExecStatusType kind = PQresultStatus(result);
    bool passed = kind == PGRES_COMMAND_OK || kind == PGRES_TUPLES_OK;
    if (outcome->failure.status)
        return passed;

    if (passed) {
        outcome->has_committed = may_commit && confirms_commit(result);
    } else {
        outcome_describe(result, &outcome->failure);
        outcome->may_follow_commit = may_commit && !precedes_commit(result);
    }
    return passed;
}

gesta_status outcome_settle(struct outcome *outcome, const PGconn *pg)
{
    gesta_error *failure = &outcome->failure;
    bool is_rollback = !outcome->may_follow_commit || PQtransactionStatus(pg) == PQTRANS_INERROR;
    if (is_rollback || failure->status == GESTA_UNAVAILABLE)
        return failure->status;

    if (outcome->has_committed)
        return error_clear(failure);
    failure->status = GESTA_UNAVAILABLE;
    return failure->status;
}
