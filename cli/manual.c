/* `gesta manual`: prints the manual page, which is mostly made of what --help says. */
#include "report.h"
#include "subcommand.h"

#include <stdio.h>

/* Prints a line of text, escaped so that roff takes none of it for markup. */
static void print_text(const char *text)
{
    for (bool starts_line = true; *text; starts_line = *text++ == '\n') {
        if (starts_line)
            (void)fputs("\\&", stdout);
        if (*text == '-' || *text == '\\')
            (void)fputs(*text == '-' ? "\\-" : "\\e", stdout);
        else if (*text == '\'' || *text == '`' || *text == '~')
            (void)fputs(*text == '\'' ? "\\(aq" : *text == '`' ? "\\(ga" : "\\(ti", stdout);
        else
            putchar(*text);
    }
    putchar('\n');
}

static void print_options(const struct own_option *options, int most)
{
    for (int i = 0; i < most && options[i].name; i++) {
        puts(".TP");
        (void)fputs("\\fB\\-\\-", stdout);
        char heading[64];
        (void)snprintf(heading, sizeof heading, "%s %s", options[i].name,
                       options[i].value ? options[i].value : "");
        print_text(heading);
        (void)fputs("\\fR", stdout);
        print_text(options[i].help);
    }
}

struct entry {
    const char *term;
    const char *text;
};

static const struct entry environment[] = {
    {"GESTA_DSN", "The libpq connection string or URI to use without --dsn. If it is not set "
                  "either, libpq reads its own variables, such as PGHOST and PGDATABASE."},
    {"GESTA_SCHEMA", "The store's schema to use without --schema. The default is gesta."},
    {"GESTA_LEASE_NAME, GESTA_LEASE_FENCE",
     "Set by gesta lease run for its command: the lease's name, and the fencing token."},
    {"XDG_DATA_HOME, HOME", "Without --data, gesta dev keeps its data in $XDG_DATA_HOME/gesta/dev, "
                            "or else in $HOME/.local/share/gesta/dev."},
    {"PATH", "Where gesta dev looks first for initdb, when it makes a new data folder."},
    {NULL, NULL}};

static const struct entry examples[] = {
    {"gesta migrate --schema shop", "Install or upgrade the store in the schema shop."},
    {"gesta status --schema shop", "Show how far its subscriptions are, and what is stuck."},
    {"gesta tail --schema shop | jq -r .type", "Print the type of each of its events."},
    {"gesta lease run report --schema shop -- date",
     "Run date, unless another process holds the lease named report."},
    {NULL, NULL}};

static void print_section(const char *heading, const struct entry *entries)
{
    printf(".SH %s\n", heading);
    for (; entries->term; entries++) {
        (void)fputs(".TP\n\\fB", stdout);
        print_text(entries->term);
        (void)fputs("\\fR", stdout);
        print_text(entries->text);
    }
}

static int run(const struct arguments *arguments)
{
    (void)arguments;
    puts(".TH GESTA 1 \"\" \"gesta " GESTA_VERSION "\"\n"
         ".SH NAME\n"
         "gesta \\- manage an event store on PostgreSQL\n"
         ".SH SYNOPSIS\n"
         ".B gesta\n"
         "SUBCOMMAND [OPTION...] [ARGUMENT...]\n"
         ".SH OPTIONS");
    print_options(common_options, COMMON_OPTIONS);
    puts(".SH SUBCOMMANDS");
    for (const struct subcommand *const *each = subcommands; *each; each++) {
        puts(".SS");
        print_text((*each)->synopsis);
        print_text((*each)->details);
        print_options((*each)->options, MAX_OWN_OPTIONS);
    }
    puts(".SH EXIT STATUS\n" EXIT_CODES);
    print_section("ENVIRONMENT", environment);
    print_section("EXAMPLES", examples);
    puts(".SH SEE ALSO\n"
         ".BR psql (1),\n"
         ".BR pg_dump (1),\n"
         "and docs/cli.md and docs/runbook.md in share/doc/gesta.");
    return EXIT_OK;
}

const struct subcommand manual_subcommand = {
    .name = "manual",
    .synopsis = "manual",
    .summary = "print the manual page",
    .details = "Prints the source of the manual page. To read it: gesta manual | man -l -",
    .takes_no_dsn = true,
    .run = run,
};
