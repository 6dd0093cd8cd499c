/* What --help, the manual page and completion know of a subcommand. Each is defined in the file of
 * its first word. */
#ifndef CLI_SUBCOMMAND_H
#define CLI_SUBCOMMAND_H

#include <gesta/gesta.h>

enum {
    COMMON_OPTIONS = 4,
    MAX_OWN_OPTIONS = 8
};

/* An option of one subcommand, which is given after its name. */
struct own_option {
    const char *name;  /* without the dashes */
    const char *value; /* what --help calls its value; NULL for a flag */
    const char *help;  /* one line */
};

struct arguments {
    gesta_options store; /* --dsn and --schema */
    /* In the order of the subcommand's own: a value that is not empty, "" for a flag that is given,
     * or NULL. */
    const char *options[MAX_OWN_OPTIONS];
    char **operands; /* ends with NULL */
};

struct subcommand {
    const char *name; /* one word, or two with a space between them */
    const char *synopsis;
    const char *summary;
    const char *details; /* for its own --help */
    struct own_option options[MAX_OWN_OPTIONS];
    int operand_count;
    int optional_operand_count;
    bool runs_command; /* a command line follows the operands, and its options are its own */
    bool takes_file;
    bool takes_no_dsn;
    int (*run)(const struct arguments *arguments); /* gives the exit code */
};

extern const struct own_option common_options[COMMON_OPTIONS]; /* --dsn comes first */
extern const struct subcommand *const subcommands[];           /* ends with NULL */

extern const struct subcommand migrate_subcommand;
extern const struct subcommand schema_subcommand;
extern const struct subcommand read_subcommand;
extern const struct subcommand tail_subcommand;
extern const struct subcommand status_subcommand;
extern const struct subcommand reset_subcommand;
extern const struct subcommand assign_subcommand;
extern const struct subcommand retry_subcommand;
extern const struct subcommand recover_subcommand;
extern const struct subcommand lease_run_subcommand;
extern const struct subcommand dev_subcommand;
extern const struct subcommand export_subcommand;
extern const struct subcommand import_subcommand;
extern const struct subcommand verify_subcommand;
extern const struct subcommand retire_subcommand;
extern const struct subcommand manual_subcommand;
extern const struct subcommand completion_subcommand;

#endif
