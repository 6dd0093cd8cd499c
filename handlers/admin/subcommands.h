/* What the subcommands of gesta_admin() share. Each gives an exit code. */
#ifndef HANDLERS_ADMIN_SUBCOMMANDS_H
#define HANDLERS_ADMIN_SUBCOMMANDS_H

#include <gesta/admin.h>

enum {
    EXIT_OK,
    EXIT_FAULTS_FOUND,
    EXIT_USAGE,
    EXIT_FAILED
};

struct admin {
    gesta_domain *domain;
    gesta_options options;
    int count; /* of the operands */
    char *const *operands;
    FILE *out, *err;
    gesta_store *store;
    int64_t percent; /* that was last printed */
    gesta_error error;
};

/* Writes one line, made printable as a message is. */
void admin_print(FILE *stream, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Prints `admin->error`, and gives `code`. */
int admin_fail(const struct admin *admin, int code);

/* Prints the problem and the help. It never repeats a word, which could be a misplaced DSN with its
 * password. */
int admin_misuse(const struct admin *admin, const char *problem);

/* Opens `admin->store` and records nothing, so that running programs go on whatever this one
 * declares. A set that is new, and that no stored event would feed, has the code 0. */
gesta_status admin_open_read_only(struct admin *admin);

/* Opens `admin->store` raw, which no stored event can prevent, and gives a binding that has the
 * domain but not its sets. */
struct binding;
gesta_status admin_open_raw(struct admin *admin, struct binding *binding);

/* Prints why the file cannot be read, if so. Call it before opening the store, so that a mistyped
 * name installs no schema. */
bool admin_may_read(struct admin *admin, const char *path);

/* Prints progress, at each new percent. */
void admin_print_percent(struct admin *admin, const char *unit, int64_t done, int64_t all);

/* A gesta_progress, whose context is the admin. */
bool admin_progress(void *context, int64_t position, int64_t last);

int admin_backfill(struct admin *admin);
int admin_encrypt(struct admin *admin);
int admin_import(struct admin *admin);
int admin_mend(struct admin *admin);
int admin_verify(struct admin *admin);

#endif
