/* Runs the writers through the model one at a time, in the order of their first events. Each must
 * write just what the log has of it. Writers that touch the same thing are ordered in the graph. */
#include "tests/torture/check/check.h"

#include <string.h>

static const char log_sql[] = "SELECT position, " NUMBER_OF(
    "aggregate_id") ", version, aggregate_type, type, "
                    "data->>'op', data->>'value', data->>'step', data->>'completed', aggregate_id "
                    ">= " FIRST_CARD_ID " FROM gesta.event ORDER BY position";

static void pass_login(struct store *store, int32_t login, int32_t owner, int32_t node)
{
    struct spells *spells = &store->logins[login];
    graph_order(&store->graph, LAST(*spells).opener, node);
    if (LAST(*spells).opener == node) { /* within a swap */
        LAST(*spells).value = owner;
    } else {
        LAST(*spells).closer = node;
        PUSH(*spells, (struct spell){owner, node, 0});
    }
}

/* Those who leave a team do not count it, so they may commit in any order. */
static void leave(struct store *store, struct team *team, int32_t node)
{
    if (team->members-- == SEATS)
        LAST(team->full).closer = node;
    graph_order(&store->graph, team->last_joiner, node);
    PUSH(team->leavers, node);
}

static void enter(struct store *store, struct team *team, int32_t node)
{
    if (++team->members == SEATS)
        PUSH(team->full, (struct spell){SEATS, node, 0});
    graph_order(&store->graph, team->last_joiner, node);
    while (team->leavers.count)
        graph_order(&store->graph, team->leavers.items[--team->leavers.count], node);
    team->last_joiner = node;
}

static void apply(struct store *store, struct change *change, int32_t node)
{
    struct versions *versions = &store->accounts[change->account];
    struct account state = LAST(*versions).state;
    if (change->type == 'P') {
        state.balance += change->value;
    } else if (change->type == 'R') {
        if (state.login && LAST(store->logins[state.login]).value == change->account)
            pass_login(store, state.login, 0, node);
        if ((state.login = change->value))
            pass_login(store, state.login, change->account, node);
    } else if (change->type == 'J') {
        if (state.team)
            leave(store, &store->teams[state.team], node);
        if ((state.team = change->value))
            enter(store, &store->teams[state.team], node);
    }
    graph_order(&store->graph, LAST(*versions).writer, node);
    change->version = (int32_t)versions->count;
    PUSH(*versions, (struct version){state, node});
}

static struct verdict decide(struct store *store, const struct request *r, int32_t node)
{
    int32_t look = r->kind == GREET  ? LAST(store->logins[r->n]).value
                   : r->kind == JOIN ? store->teams[r->n].members
                                     : 0;
    int32_t accounts[MOST_READS], versions[MOST_READS] = {0};
    struct account states[MOST_READS] = {0};
    for (int i = model_reads(r, look, accounts); i-- > 0;) {
        states[i] = *latest(store, accounts[i]);
        versions[i] = (int32_t)store->accounts[accounts[i]].count - 1;
        PUSH(store->reads, (struct read){node, accounts[i], versions[i]});
    }
    struct verdict verdict = model_decide(r, look, states);
    memcpy(verdict.sight.versions, versions, sizeof versions);
    return verdict;
}

static bool run_writer(struct store *store, const struct call *call, struct op *op)
{
    struct request r = model_share(call, store->number);
    if (!op->invoked_ns)
        return violate("Once", call, "the log has a command that was reported as not written");
    if (call->token && call->store == store->number) {
        if (ops[call->token].winner)
            return violate("Once", call, "op %d has used its token", ops[call->token].winner);
        ops[call->token].winner = r.op;
    }
    if (r.kind == RENAME && r.n && LAST(store->logins[r.n]).value)
        return violate("Unique", call, "account %d has that login", LAST(store->logins[r.n]).value);

    int32_t node = op->writer[store->number] =
        graph_add(&store->graph, call, op->invoked_ns, op->returned_ns);
    op->verdict = decide(store, &r, node);
    if (!op->verdict.changes[0].type)
        return violate("Serializable", call, "at its place in the log it is %s and writes nothing",
                       outcome_names[op->verdict.outcome]);
    for (int i = 0; i < 2 && op->verdict.changes[i].type; i++)
        apply(store, &op->verdict.changes[i], node);
    return true;
}

static bool is_same(const struct change *a, const struct change *b)
{
    return a->type == b->type && a->account == b->account && a->version == b->version &&
           a->value == b->value;
}

static bool strike_off(const struct call *call, struct op *op, const struct change *event)
{
    struct change *changes = op->verdict.changes;
    for (int i = 0; i < 2; i++)
        if (is_same(&changes[i], event)) {
            changes[i].type = 0;
            return true;
        }
    return violate(changes[0].type || changes[1].type ? "Serializable" : "Once", call,
                   "the log has an event too many: %c %d, as version %d of account %d", event->type,
                   event->value, event->version, event->account);
}

static bool run_step(struct store *store, const struct call *call, int64_t step,
                     const struct change *event)
{
    const struct request *r = &call->request;
    bool is_payer = step == DEBIT || step == UNDO_DEBIT;
    struct change due = {is_payer ? r->a : r->b, 0,
                         step == CREDIT || step == UNDO_DEBIT ? r->n : -r->n, 'P'};
    if (step == DEBIT && latest(store, r->a)->balance - r->n < -OVERDRAFT)
        return violate("Serializable", call, "its saga overdrew the account");
    apply(store, &due, graph_add(&store->graph, call, call->invoked_ns, NEVER));
    if (r->kind != REMIT || step >= STEPS || store->number == is_payer || !is_same(&due, event))
        return violate("Atomic", call, "step %d of its saga wrote a wrong event", (int)step);
    ops[r->op].steps[step]++;
    return true;
}

static bool replay_event(struct store *store, int row)
{
    const PGresult *log = store->log;
    const char *type = PQgetvalue(log, row, LOG_TYPE);
    bool is_of_saga = *type == 'S';
    int64_t number = number_at(log, row, is_of_saga ? LOG_NUMBER : LOG_OP);
    if (number < 1 || number > last_call || calls[number].request.op != number)
        return violate("Once", NULL, "nobody asked for the event at position %s",
                       PQgetvalue(log, row, LOG_POSITION));
    const struct call *call = &calls[number];
    struct op *op = &ops[number];
    if (is_of_saga) {
        op->starts += strcmp(type, "SagaStarted") == 0;
        op->completions += strcmp(PQgetvalue(log, row, LOG_COMPLETED), "true") == 0;
        op->compensations += strcmp(PQgetvalue(log, row, LOG_COMPLETED), "false") == 0;
        return true;
    }
    struct change event = {(int32_t)number_at(log, row, LOG_NUMBER),
                           (int32_t)number_at(log, row, LOG_VERSION),
                           (int32_t)number_at(log, row, LOG_VALUE), *type};
    if (number_at(log, row, LOG_STEP))
        return run_step(store, call, number_at(log, row, LOG_STEP), &event);
    return (op->writer[store->number] || run_writer(store, call, op)) &&
           strike_off(call, op, &event);
}

bool replay_log(struct store *store)
{
    for (int32_t account = 1; account <= ACCOUNTS; account++)
        PUSH(store->accounts[account], (struct version){0});
    for (int32_t login = 1; login <= LOGINS; login++)
        PUSH(store->logins[login], (struct spell){0});
    store->log = query(store, log_sql);
    for (int row = 0; row < PQntuples(store->log); row++)
        if (!is_about_cards(store->log, row) && !replay_event(store, row))
            return false;
    for (int32_t i = 1; i <= last_call; i++)
        if (ops[i].verdict.changes[0].type || ops[i].verdict.changes[1].type)
            return violate("Atomic", &calls[i], "the log has only some of its events");
    return true;
}
