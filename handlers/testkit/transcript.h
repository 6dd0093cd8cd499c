/* What a scenario expects, or what it has seen, as lines of text. Two transcripts are compared, and
 * shown side by side if they differ. */
#ifndef HANDLERS_TESTKIT_TRANSCRIPT_H
#define HANDLERS_TESTKIT_TRANSCRIPT_H

#include "domain/unit/changeset.h"

#include <gesta/send.h>

#include <stdio.h>

/* In the order of the report. All but the first count only if something is expected in them. */
enum section {
    SECTION_EVENTS, /* and failures */
    SECTION_SQL,
    SECTION_SENT,
    SECTION_STATES, /* of aggregates and sagas */
    SECTION_REPLY,  /* the last one */
    SECTIONS
};

struct line {
    const char *text; /* a statement's has a row for each parameter too */
    bool is_failure;
};

struct lines {
    struct line *all;
    size_t count;
};

struct transcript {
    gesta_arena *arena; /* which records a lack of memory */
    struct lines sections[SECTIONS];
};

void transcript_event(struct transcript *transcript, const char *aggregate, gesta_id id,
                      const char *type, const char *json);
void transcript_failure(struct transcript *transcript, const gesta_error *error);
void transcript_statement(struct transcript *transcript, const struct change_statement *statement);
void transcript_sent(struct transcript *transcript, const char *type, const char *json,
                     gesta_schedule schedule);
void transcript_state(struct transcript *transcript, const char *type, gesta_id id,
                      const char *description);
void transcript_reply(struct transcript *transcript, const char *type, const char *json);

/* The two sides of a comparison, line for line. */
struct comparison {
    struct lines expected, actual;
};

/* With `ignores_others`, a section may have more lines than were expected, but no more failures. */
struct comparison transcript_compare(const struct transcript *expected,
                                     const struct transcript *actual, bool ignores_others);

bool comparison_is_equal(const struct comparison *comparison);
void comparison_print(const struct comparison *comparison, FILE *report);

#endif
