/* What main.c knows of a subcommand. Each is defined in the file of its name. */
#ifndef CLI_SUBCOMMAND_H
#define CLI_SUBCOMMAND_H

#include <gesta/gesta.h>

/* The options that only some subcommands take, as bits. All take --schema. */
enum {
    TAKES_DSN = 1 << 0,
    TAKES_DATA = 1 << 1
};

struct arguments {
    gesta_options store; /* --dsn and --schema */
    const char *data;    /* --data, or NULL */
    char **operands;     /* ends with NULL */
};

struct subcommand {
    const char *name;
    const char *synopsis;
    const char *summary;
    const char *details; /* for its own --help */
    unsigned options;
    int operand_count;
    bool runs_command; /* a command line follows the operands, and its options are its own */
    int (*run)(const struct arguments *arguments); /* gives the exit code */
};

extern const struct subcommand migrate_subcommand;
extern const struct subcommand schema_subcommand;
extern const struct subcommand read_subcommand;
extern const struct subcommand dev_subcommand;

#endif
