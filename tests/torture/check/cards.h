/* What the checker knows of one store's cards, by the numbers of history.h. */
#ifndef TESTS_TORTURE_CHECK_CARDS_H
#define TESTS_TORTURE_CHECK_CARDS_H

#include "tests/torture/check/check.h"

/* A number may be that of a call, a card, a subject, an alias and a badge, all at once. */
struct record {
    int32_t node;                         /* of the call, if the log has its event */
    int32_t eraser;                       /* the node that first forgot the subject */
    int64_t erased_ns;                    /* when that was first acknowledged, or NEVER */
    int32_t last_card, previous_card;     /* the subject's cards, as a list */
    int32_t last_holder, previous_holder; /* the cards that have had the alias, as a list */
    int32_t wearer;                       /* the card that has the badge */
    bool is_announced;                    /* the log has the event of the subject's erasure */
};

/* Cards share nothing with accounts, so they have a serial order of their own. */
struct cards {
    const struct store *store;
    struct graph graph;
    struct record *records;
};

static inline bool is_card(const struct cards *cards, int32_t number)
{
    return cards->records[number].node && makes_card(calls[number].request.kind);
}

/* The node that erased a card's alias, or 0. */
static inline int32_t eraser_of(const struct cards *cards, int32_t card)
{
    return cards->records[subject_of(&calls[card].request)].eraser;
}

/* Holds what is left in the database against the replay. */
void check_remains(const struct cards *cards);

#endif
