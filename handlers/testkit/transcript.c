#include "handlers/testkit/transcript.h"

#include <inttypes.h>
#include <string.h>

static void push(gesta_arena *arena, struct lines *lines, struct line line)
{
    if (line.text && ARENA_PUSH(arena, lines->all, lines->count))
        lines->all[lines->count - 1] = line;
}

static void add(struct transcript *transcript, enum section section, const char *text)
{
    push(transcript->arena, &transcript->sections[section], (struct line){.text = text});
}

void transcript_event(struct transcript *transcript, const char *aggregate, gesta_id id,
                      const char *type, const char *json)
{
    add(transcript, SECTION_EVENTS,
        arena_print(transcript->arena, "%s %s: %s %s", aggregate, gesta_id_format(id).text, type,
                    json));
}

void transcript_failure(struct transcript *transcript, const gesta_error *error)
{
    const char *text =
        arena_print(transcript->arena, "%s: %s",
                    error->status == GESTA_REFUSED ? "refused" : "fails", gesta_error_name(error));
    push(transcript->arena, &transcript->sections[SECTION_EVENTS],
         (struct line){text, .is_failure = true});
}

void transcript_statement(struct transcript *transcript, const struct change_statement *statement)
{
    gesta_arena *arena = transcript->arena;
    const char *text = arena_print(arena, "sql: %s", statement->sql);
    for (int i = 0; text && i < statement->value_count; i++) {
        const char *value = statement->values[i];
        text = value ? arena_print(arena, "%s\n    $%d = '%s'", text, i + 1, value)
                     : arena_print(arena, "%s\n    $%d = NULL", text, i + 1);
    }
    add(transcript, SECTION_SQL, text);
}

void transcript_sent(struct transcript *transcript, const char *type, const char *json,
                     gesta_schedule schedule)
{
    gesta_arena *arena = transcript->arena;
    const char *text = arena_print(arena, "sent: %s %s", type, json);
    if (text && schedule.at.unix_us)
        text = arena_print(arena, "%s, at %s", text, gesta_time_format(schedule.at).text);
    if (text && schedule.after_ms)
        text = arena_print(arena, "%s, after %" PRId64 " ms", text, schedule.after_ms);
    if (text && schedule.name)
        text = arena_print(arena, "%s, named \"%s\"", text, schedule.name);
    add(transcript, SECTION_SENT, text);
}

void transcript_state(struct transcript *transcript, const char *type, gesta_id id,
                      const char *description)
{
    add(transcript, SECTION_STATES,
        arena_print(transcript->arena, "%s %s %s", type, gesta_id_format(id).text, description));
}

void transcript_reply(struct transcript *transcript, const char *type, const char *json)
{
    transcript->sections[SECTION_REPLY] = (struct lines){0};
    add(transcript, SECTION_REPLY, arena_print(transcript->arena, "reply: %s %s", type, json));
}

static const char *text_at(const struct lines *lines, size_t place)
{
    return place < lines->count ? lines->all[place].text : NULL;
}

static bool same(const char *expected, const char *actual)
{
    return expected && actual && strcmp(expected, actual) == 0;
}

/* Leaves out the lines that are neither expected nor failures. If an expected line is missing, all
 * that follow the last one found stay, since any of them may be the one that was meant. */
static struct lines without_others(gesta_arena *arena, const struct lines *expected,
                                   const struct lines *actual)
{
    struct lines kept = {0};
    size_t found = 0;
    size_t rest = 0;
    for (size_t i = 0; i < actual->count; i++) {
        if (!same(text_at(expected, found), actual->all[i].text))
            continue;
        for (; rest <= i; rest++)
            if (rest == i || actual->all[rest].is_failure)
                push(arena, &kept, actual->all[rest]);
        found++;
    }

    for (; rest < actual->count; rest++)
        if (found < expected->count || actual->all[rest].is_failure)
            push(arena, &kept, actual->all[rest]);
    return kept;
}

static void append(gesta_arena *arena, struct lines *to, const struct lines *from)
{
    for (size_t i = 0; i < from->count; i++)
        push(arena, to, from->all[i]);
}

/* Pads the shorter side with gaps, so that one section's difference does not shift the next. */
static void align(gesta_arena *arena, struct comparison *comparison)
{
    struct lines *expected = &comparison->expected;
    struct lines *actual = &comparison->actual;
    while (expected->count != actual->count) {
        struct lines *shorter = expected->count < actual->count ? expected : actual;
        if (!ARENA_PUSH(arena, shorter->all, shorter->count))
            return;
        shorter->all[shorter->count - 1] = (struct line){0};
    }
}

struct comparison transcript_compare(const struct transcript *expected,
                                     const struct transcript *actual, bool ignores_others)
{
    static const char *const nothing[SECTIONS] = {[SECTION_EVENTS] = "no events",
                                                  [SECTION_SQL] = "no sql",
                                                  [SECTION_SENT] = "nothing sent",
                                                  [SECTION_REPLY] = "no reply"};
    gesta_arena *arena = expected->arena;
    struct comparison comparison = {0};
    for (enum section section = 0; section < SECTIONS; section++) {
        const struct lines *wanted = &expected->sections[section];
        struct lines seen = actual->sections[section];
        if (ignores_others)
            seen = without_others(arena, wanted, &actual->sections[section]);
        if (!wanted->count && (section != SECTION_EVENTS || !seen.count))
            continue;

        append(arena, &comparison.expected, wanted);
        append(arena, &comparison.actual, &seen);
        if (!wanted->count)
            push(arena, &comparison.expected, (struct line){.text = nothing[section]});
        if (!seen.count)
            push(arena, &comparison.actual, (struct line){.text = nothing[section]});
        align(arena, &comparison);
    }
    return comparison;
}

bool comparison_is_equal(const struct comparison *comparison)
{
    for (size_t i = 0; i < comparison->expected.count; i++)
        if (!same(text_at(&comparison->expected, i), text_at(&comparison->actual, i)))
            return false;
    return true;
}

void comparison_print(const struct comparison *comparison, FILE *report)
{
    for (size_t i = 0; i < comparison->expected.count; i++) {
        const char *expected = text_at(&comparison->expected, i);
        const char *actual = text_at(&comparison->actual, i);
        if (same(expected, actual)) {
            (void)fprintf(report, "  %s\n", expected);
            continue;
        }
        if (expected)
            (void)fprintf(report, "- %s\n", expected);
        if (actual)
            (void)fprintf(report, "+ %s\n", actual);
    }
}
