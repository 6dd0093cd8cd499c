/* `gesta manual`: prints the manual page, which is made of what --help says. */
#include "report.h"
#include "subcommand.h"

#include <stdio.h>

/* As a line of text, whatever it starts with. */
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
    puts(".SH EXIT STATUS\n" EXIT_CODES "\n"
         ".SH SEE ALSO\n"
         ".BR psql (1),\n"
         ".BR pg_dump (1),\n"
         "and docs/cli.md in share/doc/gesta.");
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
