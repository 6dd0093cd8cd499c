#include "lib/ops/erased_sql.h"

#include "domain/base/error.h"

#include <gesta/personal.h>

#include <string.h>

enum {
    MOST_ERASED = 16,  /* texts of one statement that are tried as NULL */
    MOST_TRIES = 1100, /* enough for every choice of NULLs among ten */
    BLANK_COUNT = 4,
    RANDOM_PART = 19 /* where an id's text has left its time behind */
};

/* In place of a text that its column refuses: NULL, and else a short text, a number or a date. */
static const char *const blanks[BLANK_COUNT] = {NULL, "", "0", "-infinity"};

/* How far a row got before it was refused, in the order of the server's checks. */
enum stage {
    STAGE_NONE,   /* it failed for another reason */
    STAGE_VALUES, /* one could not be read as its column's type */
    STAGE_NULLS,
    STAGE_CHECKS,
    STAGE_OTHER_ROWS /* a unique, foreign key or exclusion constraint */
};

/* What a statement's erased texts are sent as. Statements that are alike share one. */
struct stand_ins {
    int places[MOST_ERASED]; /* among the parameters */
    unsigned count;
    uint32_t nulls; /* a bit for each of those that is NULL, or a blank in its place */
    unsigned blanks[MOST_ERASED]; /* which one */
    const char *null_refusal;     /* the server's message, while blanks are sought */
    unsigned blanked;             /* the text that is tried as a blank meanwhile */
    bool are_unique;
    unsigned tries;
    uint32_t best_nulls; /* the first choice that got furthest, as `best_stage` says */
    enum stage best_stage;
    bool is_given_up; /* that choice is sent once more, for the failure that stands */
};

static struct stand_ins find_erased(const struct change_statement *statement)
{
    struct stand_ins found = {0};
    for (int i = 0; i < statement->value_count && found.count < MOST_ERASED; i++)
        if (gesta_is_erased(statement->values[i]))
            found.places[found.count++] = i;
    return found;
}

/* Statements are alike if they have the same SQL, and erased texts in the same places. */
static struct stand_ins *share_among_alike(const struct changeset *changes, gesta_arena *arena,
                                           const struct change_statement *failed)
{
    struct stand_ins found = find_erased(failed);
    struct stand_ins *shared = found.count ? arena_copy(arena, &found, sizeof found) : NULL;
    for (size_t i = 0; shared && i < changes->statement_count; i++) {
        struct change_statement *other = &changes->statements[i];
        if (other->stand_ins || strcmp(other->name, failed->name) != 0)
            continue;
        struct stand_ins own = find_erased(other);
        if (own.count == found.count && memcmp(own.places, found.places, sizeof own.places) == 0)
            other->stand_ins = shared;
    }
    return shared;
}

/* Goes through all choices of one NULL, then of two, and so on. False after the last. */
static bool choose_next_nulls(struct stand_ins *stand_ins)
{
    uint32_t nulls = stand_ins->nulls;
    for (int wanted = __builtin_popcount(nulls); wanted <= (int)stand_ins->count; wanted++) {
        while (++nulls < 1U << stand_ins->count) {
            if (__builtin_popcount(nulls) == wanted) {
                stand_ins->nulls = nulls;
                return true;
            }
        }
        nulls = 0;
    }
    return false;
}

static enum stage stage_of(const gesta_error *error)
{
    if (strncmp(error->sqlstate, "22", 2) == 0)
        return STAGE_VALUES;
    if (error_has_state(error, "23502"))
        return STAGE_NULLS;
    if (error_has_state(error, "23514"))
        return STAGE_CHECKS;
    return strncmp(error->sqlstate, "23", 2) == 0 ? STAGE_OTHER_ROWS : STAGE_NONE;
}

/* Gives the first blank to the next NULL from `n` on. False if there is none. */
static bool blank_next_null(struct stand_ins *stand_ins, unsigned n)
{
    while (n < stand_ins->count && (!(stand_ins->nulls & 1U << n) || stand_ins->blanks[n]))
        n++;
    if (n == stand_ins->count)
        return false;

    stand_ins->blanked = n;
    stand_ins->blanks[n] = 1;
    return true;
}

/* The first choice of NULLs that the server can read has just those that are needed. Where a column
 * then refuses NULL, each is tried in turn as a blank, and stays one only if that changes the
 * refusal, which names the column. False if no blank is to be tried. */
static bool choose_next_blank(struct stand_ins *stand_ins, gesta_arena *arena,
                              const gesta_error *error)
{
    const char *before = stand_ins->null_refusal;
    bool refuses_null = error_has_state(error, "23502");
    bool is_new_refusal =
        before ? strcmp(before, error->message) != 0 : stand_ins->best_stage < STAGE_NULLS;
    if (refuses_null && is_new_refusal) {
        stand_ins->null_refusal = arena_text(arena, error->message, strlen(error->message));
        return blank_next_null(stand_ins, 0);
    }
    if (!before || (!refuses_null && stage_of(error) != STAGE_VALUES))
        return false;

    unsigned *blank = &stand_ins->blanks[stand_ins->blanked];
    *blank = refuses_null ? 0 : (*blank + 1) % BLANK_COUNT;
    return *blank || blank_next_null(stand_ins, stand_ins->blanked + 1);
}

static void choose_next(struct stand_ins *stand_ins, gesta_arena *arena, const gesta_error *error)
{
    if (choose_next_blank(stand_ins, arena, error))
        return;

    /* If the last blank could not be read, the row without it gets as far as it did before. */
    enum stage stage = stage_of(error);
    if (stand_ins->null_refusal && stage == STAGE_VALUES)
        stage = STAGE_NULLS;
    stand_ins->null_refusal = NULL;

    if (error_has_state(error, "23505") && !stand_ins->are_unique) {
        stand_ins->are_unique = true;
        return;
    }

    if (stage > stand_ins->best_stage) {
        stand_ins->best_stage = stage;
        stand_ins->best_nulls = stand_ins->nulls;
    }
    stand_ins->is_given_up = ++stand_ins->tries > MOST_TRIES || !choose_next_nulls(stand_ins);
    if (stand_ins->is_given_up)
        stand_ins->nulls = stand_ins->best_nulls;
}

static const char *text_for(const struct stand_ins *stand_ins, unsigned n, gesta_arena *arena)
{
    if (stand_ins->nulls & 1U << n)
        return blanks[stand_ins->blanks[n]];
    return stand_ins->are_unique ? arena_print(arena, GESTA_ERASED "%s",
                                               gesta_id_format(gesta_id_new()).text + RANDOM_PART)
                                 : GESTA_ERASED;
}

bool erased_sql_adapt(const struct changeset *changes, gesta_arena *arena,
                      const struct change_statement *failed, const gesta_error *error)
{
    if (stage_of(error) == STAGE_NONE)
        return false;
    struct stand_ins *stand_ins =
        failed->stand_ins ? failed->stand_ins : share_among_alike(changes, arena, failed);
    if (!stand_ins || stand_ins->is_given_up)
        return false;

    choose_next(stand_ins, arena, error);
    for (size_t i = 0; i < changes->statement_count; i++) {
        const struct change_statement *statement = &changes->statements[i];
        const char **values = (const char **)statement->values; /* which lie in the arena */
        for (unsigned n = 0; statement->stand_ins == stand_ins && n < stand_ins->count; n++)
            values[stand_ins->places[n]] = text_for(stand_ins, n, arena);
    }
    return !arena->failed;
}
