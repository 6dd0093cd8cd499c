/* torture-check HISTORY DSN DSN: holds a history and its two stores against the promises. It prints
 * the violations and the totals, and exits with 1 if there were any of the first. */
#include "tests/torture/check/check.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

const struct call *calls;
struct op *ops;
int32_t last_call;

static struct store stores[STORES];

PGresult *query(const struct store *store, const char *sql)
{
    PGresult *rows = PQexec(store->connection, sql);
    if (PQresultStatus(rows) != PGRES_TUPLES_OK)
        errx(2, "%s", PQerrorMessage(store->connection));
    return rows;
}

int64_t number_at(const PGresult *rows, int row, int column)
{
    return strtoll(PQgetvalue(rows, row, column), NULL, 10);
}

/* An op took effect after the first of its calls that can have written it began, and before any of
 * them was acknowledged. That holds in every store, for a commit across stores too. */
static void time_ops(void)
{
    ops = zeroed((size_t)last_call, sizeof *ops);
    for (int32_t i = 1; i <= last_call; i++)
        ops[i].returned_ns = NEVER;
    for (int32_t i = 1; i <= last_call; i++) {
        const struct call *call = &calls[i];
        struct op *op = &ops[call->request.op];
        if (!call->invoked_ns || outcome_of(call) > DONE)
            continue;
        if (!op->invoked_ns || op->invoked_ns > call->invoked_ns)
            op->invoked_ns = call->invoked_ns;
        if (outcome_of(call) == DONE && op->returned_ns > call->returned_ns)
            op->returned_ns = call->returned_ns;
    }
}

static void check_saga(const struct call *call, const struct op *op)
{
    const int *steps = op->steps;
    int started = op->writer[0] != 0, undone = op->compensations;
    bool is_approved = !is_special(call->request.n);
    if (op->starts != started || op->completions + undone != started)
        violate("Atomic", call, "its saga was started %d times and ended %d times", op->starts,
                op->completions + undone);
    else if (steps[DEBIT] > started || steps[CREDIT] != steps[DEBIT] ||
             op->completions != (is_approved ? steps[DEBIT] : 0) ||
             steps[UNDO_DEBIT] != undone * steps[DEBIT] || steps[UNDO_CREDIT] != steps[UNDO_DEBIT])
        violate("Once", call, "its saga ended %s after %d debits and %d credits, %d and %d undone",
                undone ? "compensated" : "completed", steps[DEBIT], steps[CREDIT],
                steps[UNDO_DEBIT], steps[UNDO_CREDIT]);
}

static void check_across_stores(void)
{
    for (int32_t i = 1; i <= last_call; i++) {
        if (calls[i].request.kind == REMIT)
            check_saga(&calls[i], &ops[i]);
        if (calls[i].request.kind == CROSS && !ops[i].writer[0] != !ops[i].writer[1])
            violate("Atomic", &calls[i], "only store %d has it", !ops[i].writer[0]);
    }
    long long money = 0;
    for (int i = 0; i < STORES; i++)
        for (int32_t account = 1; account <= ACCOUNTS; account++)
            money += latest(&stores[i], account)->balance;
    if (money)
        violate("Atomic", NULL, "the balances add up to %lld", money);
}

static void print_totals(size_t unsure)
{
    int total = 0, asked[KINDS] = {0}, written[KINDS] = {0}, outcomes[OUTCOMES] = {0};
    int repeats = 0, landed = 0;
    for (int32_t i = 1; i <= last_call; i++) {
        const struct call *call = &calls[i];
        if (!call->invoked_ns)
            continue;
        bool is_written = ops[i].writer[call->store];
        total++;
        asked[call->request.kind]++;
        written[call->request.kind] += is_written;
        outcomes[outcome_of(call)]++;
        repeats += call->request.op != i;
        landed += is_written && ops[i].returned_ns == NEVER;
    }
    printf("%d commands and %d lease calls; %d and %d events\nasked (written):",
           total - asked[ACQUIRE] - asked[RELEASE], asked[ACQUIRE] + asked[RELEASE],
           PQntuples(stores[0].log), PQntuples(stores[1].log));
    for (int kind = 0; kind < KINDS; kind++)
        if (kind != ACQUIRE && kind != RELEASE)
            printf("%s %s %d (%d)", kind ? "," : "", kind_names[kind], asked[kind], written[kind]);
    printf("\noutcomes:");
    for (int outcome = 0; outcome < OUTCOMES; outcome++)
        printf("%s %s %d", outcome ? "," : "", outcome_names[outcome], outcomes[outcome]);
    printf("\n%d repeats with a token; %d written unacknowledged; %zu look-ups fit several states\n"
           "%zu violations\n",
           repeats, landed, unsure, violations);
}

int main(int count, char **words)
{
    if (count != 2 + STORES)
        errx(2, "usage: torture-check HISTORY DSN DSN");
    const struct history *history = history_map(words[1]);
    calls = history->calls;
    last_call = history->last_call;
    time_ops();

    size_t unsure = 0;
    int replayed = 0;
    for (int i = 0; i < STORES; i++) {
        struct store *store = &stores[i];
        store->number = i;
        store->connection = PQconnectdb(words[2 + i]);
        for (int32_t op = 1; op <= last_call; op++)
            ops[op].verdict = (struct verdict){0};
        if (replay_log(store)) {
            replayed++;
            check_tables(store, &history->trails[i]);
            order_grants(store);
            unsure += explain_results(store);
        }
        check_cards(store);
        PQfinish(store->connection);
    }
    if (replayed == STORES)
        check_across_stores();
    print_totals(unsure);
    return violations > 0;
}
