/* `gesta status`: shows the workers' progress, and what blocks them. */
#include "output.h"
#include "report.h"
#include "store.h"
#include "table.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    JSON
};

static const char *as_time(const json_t *value, struct cell *cell)
{
    (void)snprintf(cell->text, sizeof cell->text, "%.19sZ", json_string_value(value));
    return cell->text;
}

static const char *as_seconds(const json_t *ms, struct cell *cell)
{
    (void)snprintf(cell->text, sizeof cell->text, "%.1fs", json_number_value(ms) / 1000);
    return cell->text;
}

/* clang-format off */
static const struct column holders[MAX_COLUMNS] = {
    {"PID", "pid", NULL}, {"APPLICATION", "application", NULL}, {"USER", "user", NULL},
    {"SINCE", "since", as_time}, {"PREPARED AS", "prepared", NULL}};
static const struct column doubts[MAX_COLUMNS] = {
    {"ID", "id", NULL}, {"SINCE", "since", as_time}, {"DECISION", "decision", NULL},
    {"DECIDED IN STORE", "decider", NULL}};
static const struct column subscriptions[MAX_COLUMNS] = {
    {"NAME", "name", NULL}, {"PART", "part", NULL}, {"STATE", "state", NULL},
    {"OWNER", "owner", NULL}, {"POSITION", "position", NULL}, {"LAG", "lag", NULL},
    {"DELAY", "lag_ms", as_seconds}, {"ATTEMPTS", "attempts", NULL}, {"ERROR", "error", NULL}};
static const struct column faults[MAX_COLUMNS] = {
    {"SET", "set", NULL}, {"STATE", "state", NULL}, {"FAULT", "fault", NULL},
    {"AGGREGATE", "source", NULL}, {"ID", "subject", NULL}, {"HOLDER", "holder", NULL}};
static const struct column events[MAX_COLUMNS] = {
    {"SUBSCRIPTION", "subscription", NULL}, {"AGGREGATE", "source", NULL}, {"ID", "subject", NULL},
    {"VERSION", "aggregateversion", NULL}, {"SINCE", "since", as_time}, {"ERROR", "error", NULL}};
static const struct column sagas[MAX_COLUMNS] = {
    {"SAGA", "saga", NULL}, {"ID", "id", NULL}, {"STEP", "step", NULL}, {"ERROR", "error", NULL}};
static const struct column commands[MAX_COLUMNS] = {
    {"TYPE", "type", NULL}, {"ID", "id", NULL}, {"NAME", "name", NULL}, {"DUE", "due", as_time},
    {"ERROR", "error", NULL}};
/* clang-format on */

static const struct section {
    const char *title;
    const char *rows;
    const char *total; /* NULL if all are listed */
    const struct column *columns;
} sections[] = {
    {"Holding the horizon", "holding_horizon", NULL, holders},
    {"In doubt", "in_doubt", NULL, doubts},
    {"Faults in sets", "set_faults", "set_fault_count", faults},
    {"Subscriptions", "subscriptions", NULL, subscriptions},
    {"Parked events", "parked_events", "parked_event_count", events},
    {"Stuck sagas", "stuck_sagas", "stuck_saga_count", sagas},
    {"Parked commands", "parked_commands", "parked_command_count", commands},
    {"Overdue commands", "overdue_commands", "overdue_command_count", commands},
};

/* Gives whether it has a table, which is set apart by blank lines. */
static bool print_section(const struct section *section, const json_t *status, bool follows_table)
{
    const json_t *rows = json_object_get(status, section->rows);
    size_t listed = json_array_size(rows);
    size_t total = section->total
                       ? (size_t)json_integer_value(json_object_get(status, section->total))
                       : listed;
    printf("%s%s:", listed || follows_table ? "\n" : "", section->title);
    if (!listed) {
        puts(" none");
        return false;
    }
    putchar('\n');
    table_print(section->columns, rows);
    if (total > listed)
        printf("  and %zu more\n", total - listed);
    return true;
}

static int print_tables(const json_t *status)
{
    printf("Position: %s\nHorizon: %s\n", json_string_value(json_object_get(status, "position")),
           json_string_value(json_object_get(status, "horizon")));
    bool has_table = false;
    for (size_t i = 0; i < sizeof sections / sizeof *sections; i++)
        has_table = print_section(&sections[i], status, has_table);
    return EXIT_OK;
}

static int print_json(const json_t *status)
{
    char *json = json_dumps(status, JSON_COMPACT);
    if (!json)
        return report(EXIT_FAILED, "out of memory");
    struct output out;
    output_open(&out);
    output_json(&out, json, strlen(json));
    output_end_line(&out);
    free(json);
    return output_close(&out, EXIT_OK);
}

static int run(const struct arguments *arguments)
{
    gesta_store *store;
    json_t *status = NULL;
    int code = store_open(arguments, &store);
    if (code == EXIT_OK)
        code = store_read_status(store, &status);
    gesta_store_close(store);
    if (code == EXIT_OK)
        code = arguments->options[JSON] ? print_json(status) : print_tables(status);
    json_decref(status);
    return code;
}

const struct subcommand status_subcommand = {
    .name = "status",
    .synopsis = "status [--json]",
    .summary = "show subscriptions and what is stuck",
    .details =
        "Shows each subscription's owner, lag and error, parked events and commands, stuck\n"
        "sagas, overdue commands, clashes and other faults in sets, and the transactions\n"
        "that hold readers of the log back. Exits with 0 whatever it finds. Changes nothing.",
    .options = {[JSON] = {"json", NULL, "print one line of JSON in place of tables"}},
    .run = run,
};
