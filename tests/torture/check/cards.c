/* Replays the commands on cards in the order of the log, and explains what callers were told. An
 * erasure is one step: before it a subject's cards show their aliases and hold them as keys, and
 * after it they do neither. Their badges never change. */
#include "tests/torture/check/cards.h"

#include <stdlib.h>
#include <string.h>

static bool make_card(struct cards *cards, const struct call *call, int32_t node)
{
    const struct request *r = &call->request;
    struct record *card = &cards->records[r->op], *subject = &cards->records[subject_of(r)];
    struct record *alias = &cards->records[r->n], *badge = &cards->records[r->b];
    if (subject->eraser)
        return violate("Erased", call, "it stored data of a subject who had been forgotten");
    if (alias->last_holder && !eraser_of(cards, alias->last_holder))
        return violate("Unique", call, "card %d has that alias", alias->last_holder);
    if (badge->wearer)
        return violate("Unique", call, "card %d has that badge", badge->wearer);

    if (alias->last_holder)
        graph_order(&cards->graph, eraser_of(cards, alias->last_holder), node);
    card->previous_card = subject->last_card;
    card->previous_holder = alias->last_holder;
    subject->last_card = alias->last_holder = badge->wearer = r->op;
    return true;
}

static void forget(struct cards *cards, const struct call *call, int32_t node)
{
    struct record *subject = &cards->records[call->request.a];
    int64_t returned_ns = ops[call->request.op].returned_ns;
    if (!subject->eraser || returned_ns < subject->erased_ns)
        subject->erased_ns = returned_ns;
    if (subject->eraser) {
        graph_order(&cards->graph, subject->eraser, node);
        return;
    }
    subject->eraser = node;
    for (int32_t card = subject->last_card; card; card = cards->records[card].previous_card)
        graph_order(&cards->graph, cards->records[card].node, node);
}

static bool replay_write(struct cards *cards, int64_t number)
{
    if (number < 1 || number > last_call || calls[number].request.kind < ENROL)
        return violate("Once", NULL, "nobody asked for the event of op %lld", (long long)number);
    const struct call *call = &calls[number];
    struct op *op = &ops[number];
    if (!op->invoked_ns)
        return violate("Once", call, "the log has a command that was reported as not written");
    if (cards->records[number].node)
        return violate("Once", call, "the log has it twice");

    int32_t node = graph_add(&cards->graph, call, op->invoked_ns, op->returned_ns);
    op->writer[call->store] = cards->records[number].node = node;
    if (call->request.kind == FORGET)
        forget(cards, call, node);
    return !makes_card(call->request.kind) || make_card(cards, call, node);
}

/* Of the library's events for an erasure, the one in the subject's own stream is always there. */
static bool replay(struct cards *cards)
{
    const PGresult *log = cards->store->log;
    for (int row = 0; row < PQntuples(log); row++) {
        if (!is_about_cards(log, row))
            continue;
        int64_t number = number_at(log, row, LOG_NUMBER);
        bool is_of_subject = strcmp(PQgetvalue(log, row, LOG_AGGREGATE), "gesta:Subject") == 0;
        bool is_of_library = strncmp(PQgetvalue(log, row, LOG_TYPE), "gesta:", 6) == 0;
        if (number < 1 || number > last_call)
            return violate("Once", NULL, "nobody asked for card %lld", (long long)number);
        cards->records[number].is_announced |= is_of_subject;
        if (!is_of_library && !replay_write(cards, number_at(log, row, LOG_OP)))
            return false;
    }
    return true;
}

static void explain_recall(struct cards *cards, const struct call *call, int32_t node)
{
    const int32_t *seen = call->sight.versions;
    int32_t card = call->request.a, text = seen[CARD_TEXT];
    int32_t maker = cards->records[card].node, eraser = maker ? eraser_of(cards, card) : 0;
    int32_t subject = subject_of(&calls[card].request);
    bool has_amended = cards->records[call->request.op].node;
    if (text == OTHER_TEXT || (text != NO_CARD && !maker))
        violate("Serializable", call, "it saw a card that was never committed");
    else if (text == ERASED_TEXT && !eraser)
        violate("Erased", call, "it read as erased the alias of a subject who is not forgotten");
    else if (seen[HOLDS_ALIAS] != (text == ITS_TEXT))
        violate("Erased", call, "the key made of its alias is %s",
                seen[HOLDS_ALIAS] ? "held without the alias" : "free too early");
    else if (seen[HOLDS_BADGE] != (text != NO_CARD))
        violate("Erased", call, "its badge, which is not personal, is %s",
                seen[HOLDS_BADGE] ? "held without the card" : "free");
    else if (has_amended != (call->request.kind == AMEND && text != NO_CARD))
        violate("Atomic", call, "the log %s its event", has_amended ? "has" : "lacks");

    if (text == ITS_TEXT && eraser && cards->records[subject].erased_ns < call->invoked_ns)
        violate("Erased", call, "it read an alias after its erasure was acknowledged");
    graph_order(&cards->graph, text == ERASED_TEXT ? eraser : text == ITS_TEXT ? maker : 0, node);
    graph_order(&cards->graph, node, text == NO_CARD ? maker : text == ITS_TEXT ? eraser : 0);
}

static void explain_refusal(struct cards *cards, const struct call *call)
{
    const struct request *r = &call->request;
    int32_t cause = outcome_of(call) == BADGE_TAKEN
                        ? cards->records[cards->records[r->b].wearer].node
                        : cards->records[subject_of(r)].eraser;
    if (!cause || !makes_card(r->kind))
        violate("Serializable", call, "that was never so");
    graph_order(&cards->graph, cause,
                graph_add(&cards->graph, call, call->invoked_ns, call->returned_ns));
}

static void explain(struct cards *cards, const struct call *call)
{
    enum outcome outcome = outcome_of(call);
    int32_t kind = call->request.kind, writer = cards->records[call->request.op].node;
    if (outcome == DONE && (kind == RECALL || kind == AMEND))
        explain_recall(
            cards, call,
            writer ? writer : graph_add(&cards->graph, call, call->invoked_ns, call->returned_ns));
    else if (outcome == DONE && !writer)
        violate("Atomic", call, "it was acknowledged, but store %d lacks it", call->store);
    else if (outcome == BADGE_TAKEN || outcome == FORGOTTEN)
        explain_refusal(cards, call);
    else if (outcome > GIVEN_UP && outcome != ALIAS_TAKEN)
        violate("Isolated", call, "it failed through no fault of its own");
}

/* Whether some card can have held the alias during the call. The graph has been solved. */
static bool may_have_been_taken(const struct cards *cards, const struct call *call)
{
    const struct node *nodes = cards->graph.nodes.items;
    for (int32_t card = cards->records[call->request.n].last_holder; card;
         card = cards->records[card].previous_holder)
        if (card != call->request.op &&
            nodes[cards->records[card].node].earliest_ns <= call->returned_ns &&
            nodes[eraser_of(cards, card)].latest_ns >= call->invoked_ns) /* node 0 never ends */
            return true;
    return false;
}

static bool is_at_hand(const struct cards *cards, const struct call *call)
{
    return call->request.kind >= ENROL && call->store == cards->store->number;
}

static void explain_all(struct cards *cards)
{
    for (int32_t i = 1; i <= last_call; i++)
        if (is_at_hand(cards, &calls[i]))
            explain(cards, &calls[i]);
    if (!graph_solve(&cards->graph))
        return;

    for (int32_t i = 1; i <= last_call; i++)
        if (is_at_hand(cards, &calls[i]) && outcome_of(&calls[i]) == ALIAS_TAKEN &&
            !may_have_been_taken(cards, &calls[i]))
            violate("Erased", &calls[i], "no card had that alias at any time that it can have run");
}

void check_cards(const struct store *store)
{
    struct cards cards = {store, .records = zeroed((size_t)last_call, sizeof *cards.records)};
    if (replay(&cards)) {
        explain_all(&cards);
        check_remains(&cards);
    }
    free(cards.records);
    free(cards.graph.nodes.items);
    free(cards.graph.edges.items);
}
