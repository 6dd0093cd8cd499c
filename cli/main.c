/* The `gesta` command: reads the command line and runs a subcommand. */
#include "report.h"
#include "subcommand.h"

#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const struct subcommand *const subcommands[] = {&migrate_subcommand, &schema_subcommand,
                                                       &read_subcommand, &dev_subcommand, NULL};

struct command_line {
    const struct subcommand *subcommand;
    struct arguments arguments;
    int operand_count;
    bool help;
    bool version;
};

static void print_options(unsigned options)
{
    puts("\nOptions:");
    if (options & TAKES_DSN)
        puts("  --dsn DSN      a libpq connection string or URI; default: GESTA_DSN, else\n"
             "                 libpq's own environment (PGHOST, PGDATABASE and so on)");
    if (options & TAKES_DATA)
        puts("  --data DIR     where the private server keeps its data");
    puts("  --schema NAME  the store's schema; default: GESTA_SCHEMA, else \"gesta\"\n"
         "  --help         show this text\n"
         "  --version      show the version\n\n"
         "Exit codes: 0 success, 1 refused or not found, 2 bad arguments, 3 any other failure.");
}

static void print_help(const struct subcommand *subcommand)
{
    if (subcommand) {
        printf("Usage: gesta %s\n\n%s\n", subcommand->synopsis, subcommand->details);
        print_options(subcommand->options);
        return;
    }
    puts("Usage: gesta [OPTION...] SUBCOMMAND [ARGUMENT...]\n");
    for (const struct subcommand *const *each = subcommands; *each; each++)
        printf("  %-32s%s\n", (*each)->synopsis, (*each)->summary);
    puts(
        "\n`gesta SUBCOMMAND --help` says more. `dev` keeps its data in ~/.local/share/gesta/dev.");
    print_options(TAKES_DSN);
}

/* The first operand names the subcommand. The others are gathered at the start of argv. */
static int take_operand(struct command_line *line, char *operand)
{
    if (line->subcommand) {
        line->arguments.operands[line->operand_count++] = operand;
        return EXIT_OK;
    }
    for (const struct subcommand *const *each = subcommands; *each; each++)
        if (strcmp((*each)->name, operand) == 0)
            line->subcommand = *each;
    if (!line->subcommand)
        return report(EXIT_USAGE, "unknown subcommand \"%s\"; see gesta --help", quotable(operand));
    return EXIT_OK;
}

static int take_option(struct command_line *line, int option, char *as_typed)
{
    switch (option) {
    case 1:
        return take_operand(line, optarg);
    case 'd':
        line->arguments.store.dsn = optarg;
        return EXIT_OK;
    case 's':
        line->arguments.store.schema = optarg;
        return EXIT_OK;
    case 'D':
        line->arguments.data = optarg;
        return EXIT_OK;
    case 'h':
        line->help = true;
        return EXIT_OK;
    case 'V':
        line->version = true;
        return EXIT_OK;
    case ':':
        return report(EXIT_USAGE, "%s needs a value", as_typed);
    default:
        /* Only the name is repeated: the value may hold a password. */
        as_typed[as_typed[1] == '-' ? strcspn(as_typed, "=") : 2] = '\0';
        return report(EXIT_USAGE, "unknown option %s; see gesta --help", quotable(as_typed));
    }
}

static bool has_reached_command(const struct command_line *line)
{
    return line->subcommand && line->subcommand->runs_command &&
           line->operand_count > line->subcommand->operand_count;
}

static int parse(int argc, char **argv, struct command_line *line)
{
    static const struct option options[] = {
        {"dsn", required_argument, NULL, 'd'},  {"schema", required_argument, NULL, 's'},
        {"data", required_argument, NULL, 'D'}, {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},    {NULL, 0, NULL, 0}};
    int code = EXIT_OK;
    line->arguments.operands = argv;
    while (code == EXIT_OK && optind < argc && !has_reached_command(line)) {
        char *as_typed = argv[optind];
        int option = getopt_long(argc, argv, "-:h", options, NULL);
        if (option == -1)
            break;
        code = take_option(line, option, as_typed);
    }
    while (code == EXIT_OK && optind < argc)
        code = take_operand(line, argv[optind++]);
    argv[line->operand_count] = NULL;
    return code;
}

static int run(const struct command_line *line)
{
    const struct subcommand *subcommand = line->subcommand;
    if (line->help) {
        print_help(subcommand);
        return EXIT_OK;
    }
    if (line->version) {
        puts("gesta " GESTA_VERSION);
        return EXIT_OK;
    }
    if (!subcommand)
        return report(EXIT_USAGE, "no subcommand; see gesta --help");
    if (line->arguments.store.dsn && !(subcommand->options & TAKES_DSN))
        return report(EXIT_USAGE, "%s does not take --dsn", subcommand->name);
    if (line->arguments.data && !(subcommand->options & TAKES_DATA))
        return report(EXIT_USAGE, "%s does not take --data", subcommand->name);
    if (subcommand->runs_command ? !has_reached_command(line)
                                 : line->operand_count != subcommand->operand_count)
        return report(EXIT_USAGE, "usage: gesta %s", subcommand->synopsis);
    return subcommand->run(&line->arguments);
}

/* A closed stream's number would go to the next socket or file, and our output with it. */
static void hold_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            (void)open("/dev/null", O_PATH | O_CLOEXEC);
}

int main(int argc, char **argv)
{
    hold_standard_streams();
    struct command_line line = {0};
    int code = parse(argc, argv, &line);
    if (code == EXIT_OK)
        code = run(&line);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        report_errno("cannot write the output");
        return EXIT_FAILED;
    }
    return code;
}
