/* The `gesta` command: reads the command line and runs a subcommand. */
#include "report.h"
#include "subcommand.h"

#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

const struct subcommand *const subcommands[] = {
    &migrate_subcommand, &schema_subcommand,     &read_subcommand,
    &tail_subcommand,    &export_subcommand,     &import_subcommand,
    &status_subcommand,  &verify_subcommand,     &reset_subcommand,
    &assign_subcommand,  &retry_subcommand,      &retire_subcommand,
    &recover_subcommand, &lease_run_subcommand,  &dev_subcommand,
    &manual_subcommand,  &completion_subcommand, NULL};

const struct own_option common_options[COMMON_OPTIONS] = {
    {"dsn", "DSN", "libpq connection string or URI; default: GESTA_DSN, else PGHOST etc."},
    {"schema", "NAME", "the store's schema; default: GESTA_SCHEMA, else \"gesta\""},
    {"help", NULL, "show how to use gesta or a subcommand"},
    {"version", NULL, "show the version"}};

/* What getopt_long() gives for an operand, and for the first of a subcommand's own options. */
enum {
    OPERAND = 1,
    OWN_OPTION = 256
};

struct command_line {
    struct option known[COMMON_OPTIONS + MAX_OWN_OPTIONS + 1];
    char name[64]; /* the subcommand's words so far */
    const struct subcommand *subcommand;
    struct arguments arguments;
    int operand_count;
    bool help;
    bool version;
};

static void print_option(const struct own_option *option)
{
    printf("  --%s %-*s %s\n", option->name, 14 - (int)strlen(option->name),
           option->value ? option->value : "", option->help);
}

static void print_options(const struct subcommand *subcommand)
{
    puts("\nOptions:");
    for (int i = 0; subcommand && i < MAX_OWN_OPTIONS && subcommand->options[i].name; i++)
        print_option(&subcommand->options[i]);
    for (int i = subcommand && subcommand->takes_no_dsn; i < COMMON_OPTIONS; i++)
        print_option(&common_options[i]);
    puts("\nExit codes: " EXIT_CODES);
}

static void print_help(const struct subcommand *subcommand)
{
    if (subcommand) {
        printf("Usage: gesta %s\n\n%s\n", subcommand->synopsis, subcommand->details);
    } else {
        puts("Usage: gesta SUBCOMMAND [OPTION...] [ARGUMENT...]\n");
        for (const struct subcommand *const *each = subcommands; *each; each++)
            printf("  %-35s%s\n", (*each)->synopsis, (*each)->summary);
        puts("\n`gesta SUBCOMMAND --help` says more. "
             "`dev` keeps its data in ~/.local/share/gesta/dev.");
    }
    print_options(subcommand);
}

static void choose(struct command_line *line, const struct subcommand *subcommand)
{
    line->subcommand = subcommand;
    for (int i = 0; i < MAX_OWN_OPTIONS; i++)
        line->known[COMMON_OPTIONS + i] = (struct option){
            .name = subcommand->options[i].name,
            .has_arg = subcommand->options[i].value ? required_argument : no_argument,
            .val = OWN_OPTION + i};
}

static int take_word_of_name(struct command_line *line, const char *word)
{
    size_t length = strlen(line->name);
    (void)snprintf(line->name + length, sizeof line->name - length, "%s%s", length ? " " : "",
                   quotable(word));
    length = strlen(line->name);
    bool is_known = false;
    for (const struct subcommand *const *each = subcommands; *each; each++) {
        if (strncmp((*each)->name, line->name, length) != 0)
            continue;
        if ((*each)->name[length] == '\0')
            choose(line, *each);
        if (line->subcommand || (*each)->name[length] == ' ')
            is_known = true;
    }
    return is_known ? EXIT_OK
                    : report(EXIT_USAGE, "unknown subcommand \"%s\"; see gesta --help", line->name);
}

/* The first operands name the subcommand. The others are gathered at the start of argv. */
static int take_operand(struct command_line *line, char *operand)
{
    if (!line->subcommand)
        return take_word_of_name(line, operand);
    line->arguments.operands[line->operand_count++] = operand;
    return EXIT_OK;
}

static int take_option(struct command_line *line, int option, char *as_typed)
{
    switch (option) {
    case OPERAND:
        return take_operand(line, optarg);
    case 'd':
        line->arguments.store.dsn = optarg;
        return EXIT_OK;
    case 's':
        line->arguments.store.schema = optarg;
        return EXIT_OK;
    case 'h':
        line->help = true;
        return EXIT_OK;
    case 'V':
        line->version = true;
        return EXIT_OK;
    case ':':
        return report(EXIT_USAGE, "%s needs a value", as_typed);
    case '?':
        /* Only the name is repeated: the value may hold a password. */
        as_typed[as_typed[1] == '-' ? strcspn(as_typed, "=") : 2] = '\0';
        if (optopt && as_typed[1] == '-')
            return report(EXIT_USAGE, "%s takes no value", as_typed);
        return report(EXIT_USAGE, "unknown option %s; see gesta %s%s--help", quotable(as_typed),
                      line->name, *line->name ? " " : "");
    default:
        if (optarg && !*optarg)
            return report(EXIT_USAGE, "--%s needs a value",
                          line->known[COMMON_OPTIONS + option - OWN_OPTION].name);
        line->arguments.options[option - OWN_OPTION] = optarg ? optarg : "";
        return EXIT_OK;
    }
}

static bool has_reached_command(const struct command_line *line)
{
    return line->subcommand && line->subcommand->runs_command &&
           line->operand_count > line->subcommand->operand_count;
}

static int report_usage(const struct subcommand *subcommand)
{
    return report(EXIT_USAGE, "usage: gesta %s", subcommand->synopsis);
}

static int parse(int argc, char **argv, struct command_line *line)
{
    *line = (struct command_line){.known = {{"dsn", required_argument, NULL, 'd'},
                                            {"schema", required_argument, NULL, 's'},
                                            {"help", no_argument, NULL, 'h'},
                                            {"version", no_argument, NULL, 'V'}},
                                  .arguments.operands = argv};
    int code = EXIT_OK;
    while (code == EXIT_OK && optind < argc && !has_reached_command(line)) {
        char *as_typed = argv[optind];
        int option = getopt_long(argc, argv, "-:h", line->known, NULL);
        if (option == -1)
            break;
        code = take_option(line, option, as_typed);
    }
    /* After "--", the command's first word must not stand in for an operand that was forgotten. */
    if (code == EXIT_OK && optind < argc && line->subcommand && line->subcommand->runs_command &&
        line->operand_count < line->subcommand->operand_count)
        code = report_usage(line->subcommand);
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
    if (!subcommand && *line->name)
        return report(EXIT_USAGE, "\"%s\" needs a second word; see gesta --help", line->name);
    if (!subcommand)
        return report(EXIT_USAGE, "no subcommand; see gesta --help");
    if (line->arguments.store.dsn && subcommand->takes_no_dsn)
        return report(EXIT_USAGE, "%s does not take --dsn", subcommand->name);
    int extra = line->operand_count - subcommand->operand_count;
    if (subcommand->runs_command ? !has_reached_command(line)
                                 : extra < 0 || extra > subcommand->optional_operand_count)
        return report_usage(subcommand);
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
    (void)signal(SIGCHLD, SIG_DFL); /* if it was inherited as ignored, waitpid() would fail */
    struct command_line line;
    int code = parse(argc, argv, &line);
    if (code == EXIT_OK)
        code = run(&line);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        report_errno("cannot write the output");
        return EXIT_FAILED;
    }
    return code;
}
