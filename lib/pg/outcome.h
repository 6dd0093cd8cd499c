/* What the server's results say of a transaction: committed, undone, or in doubt.
 *
 * An ERROR does not prove a rollback. PostgreSQL holds a cancel back while it commits and raises it
 * at the next chance, such as the logging of the statement's duration. The same goes for a
 * statement or lock timeout that fires late, and memory can run out at any time. So a failure
 * counts as a rollback only if it is known to precede the commit, in one of three ways:
 *
 * - it answers a statement that was sent before the one that commits;
 * - the transaction is still open, in its failed state;
 * - it is of a kind that only the checks before a commit raise, such as a deferred constraint's.
 *
 * A failure that follows the server's word that it has committed is no failure. Any other is in
 * doubt, and is reported as a lost answer is, by GESTA_UNAVAILABLE. */
#ifndef LIB_PG_OUTCOME_H
#define LIB_PG_OUTCOME_H

#include <gesta/gesta.h>

#include <libpq-fe.h>

struct outcome {
    gesta_error failure;    /* the first */
    bool has_committed;     /* the last result before it said so */
    bool may_follow_commit; /* of the failure */
};

/* Describes one result that is a failure, without saying whether it was a rollback. */
gesta_status outcome_describe(const PGresult *result, gesta_error *error);

void outcome_init(struct outcome *outcome);

/* Notes the next result, and tells whether it is a success. `may_commit`: it answers what may end
 * the transaction, or something after that. */
bool outcome_note(struct outcome *outcome, PGresult *result, bool may_commit);

/* Gives the status once all results are in, and leaves it in `outcome->failure`. A failure in doubt
 * keeps its state and message. */
gesta_status outcome_settle(struct outcome *outcome, const PGconn *pg);

#endif
