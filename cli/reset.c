/* `gesta reset`: restarts a subscription, after warning of the effects that this repeats. */
#include "report.h"
#include "store.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum {
    YES
};

/* The values are those of sql/functions/subscription/note_effects.sql. */
static const char *describe(const char *effects)
{
    if (strcmp(effects, "commands") == 0)
        return "has sent commands, and would send them again";
    if (strcmp(effects, "events") == 0)
        return "has emitted events, and would emit them again";
    if (strcmp(effects, "tables") == 0)
        return "has written tables that it does not list, and would write them again";
    if (strcmp(effects, "outside") == 0)
        return "may do more than keep tables, and would do all of it again";
    return "ran before its effects were recorded, and would repeat any that it had";
}

/* What any part of the subscription has done beyond its tables, or NULL. */
static const char *find_effects(const json_t *status, const char *name)
{
    const json_t *parts = json_object_get(status, "subscriptions");
    for (size_t i = 0; i < json_array_size(parts); i++) {
        const json_t *part = json_array_get(parts, i);
        const char *part_name = json_string_value(json_object_get(part, "name"));
        const char *effects = json_string_value(json_object_get(part, "effects"));
        if (part_name && effects && strcmp(part_name, name) == 0)
            return describe(effects);
    }
    return NULL;
}

/* Only a person at a terminal is asked: a script's input is not an answer. */
static int confirm(const char *name, const char *effects)
{
    if (!isatty(STDIN_FILENO))
        return report(EXIT_REFUSED, "subscription \"%s\" %s; give --yes to reset it all the same",
                      name, effects);

    report(EXIT_OK, "subscription \"%s\" %s", name, effects);
    (void)fputs("Reset it? [y/N] ", stderr);
    char answer[16];
    bool agrees = fgets(answer, sizeof answer, stdin) &&
                  (strcasecmp(answer, "y\n") == 0 || strcasecmp(answer, "yes\n") == 0);
    return agrees ? EXIT_OK : report(EXIT_REFUSED, "nothing was reset");
}

static int ask_if_it_repeats(gesta_store *store, const char *name)
{
    json_t *status;
    int code = store_read_status(store, &status);
    const char *effects = find_effects(status, name);
    json_decref(status);
    return effects ? confirm(name, effects) : code;
}

static int reset(gesta_store *store, const char *name)
{
    gesta_error error;
    gesta_status status = gesta_subscription_reset(store, name, NULL, &error);
    if (status == GESTA_NOT_FOUND)
        return report(EXIT_REFUSED, "there is no subscription \"%s\"; gesta status lists them",
                      quotable(name));
    if (status == GESTA_INCOMPATIBLE)
        return report(EXIT_REFUSED, "%s", error.message);
    return status == GESTA_OK ? EXIT_OK : report_error(&error);
}

static int run(const struct arguments *arguments)
{
    const char *name = arguments->operands[0];
    gesta_store *store;
    int code = store_open(arguments, &store);
    if (code != EXIT_OK)
        return code;

    if (!arguments->options[YES])
        code = ask_if_it_repeats(store, name);
    if (code == EXIT_OK)
        code = reset(store, name);
    gesta_store_close(store);
    return code;
}

const struct subcommand reset_subcommand = {
    .name = "reset",
    .synopsis = "reset NAME",
    .summary = "start a subscription again from zero",
    .details =
        "Has the subscription NAME start again from the beginning of the log, with nothing\n"
        "parked. Its worker empties its tables and handles every event again, so whatever else\n"
        "it does, such as sending commands, is repeated. Unless it only keeps tables, this asks\n"
        "first at a terminal, and elsewhere needs --yes. Exits with 1 if there is no such\n"
        "subscription, or nothing was reset.",
    .options = {[YES] = {"yes", NULL, "do not ask, even if effects will be repeated"}},
    .operand_count = 1,
    .run = run,
};
