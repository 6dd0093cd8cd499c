/* Running the built programs. Any failure here fails the test, and every wait has a deadline. All
 * text and structs given out live until the test program ends. */
#ifndef TESTS_SUPPORT_PROGRAM_H
#define TESTS_SUPPORT_PROGRAM_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

extern const char gesta_program[];
extern const char accounts_program[];

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct launch {
    const char *const *argv; /* WORDS(); the first is looked for on PATH */
    const char *const *env;  /* WORDS() of "NAME=value" to set and "NAME" to unset, or NULL */
    const char *input;       /* all of stdin; default: empty */
    size_t input_size;       /* if it holds NULs */
    bool keeps_input_open;   /* stdin is a pipe for program_write() instead */
    const char *output_path; /* where stdout goes, rather than into `out` */
    const char *folder;      /* to run in */
    uid_t user;              /* to run as, for root only */
};

struct program {
    pid_t pid;
    int input_fd, out_fd, err_fd;
    /* Once it has ended: */
    int code;   /* -1 after a signal */
    int signal; /* or 0 */
    const char *out;
    const char *err;
};

struct program *program_start(struct launch launch);
void program_write(struct program *program, const char *text);

/* Waits until its output so far holds `part`, and gives that output. */
const char *program_await(struct program *program, const char *part);

/* Closes its input and waits for its end. */
struct program *program_finish(struct program *program);

/* Starts and finishes. RUN() is for a launch that has only an argv. */
struct program *program_run(struct launch launch);
#define RUN(...) program_run((struct launch){.argv = WORDS(__VA_ARGS__)})

/* Checks the exit code, showing stderr if it is another, and gives the program back. */
#define assert_exit(program, code) program_expect(program, code, __FILE__, __LINE__)
struct program *program_expect(struct program *program, int code, const char *file, int line);

const char *text_of(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *text_of_file(const char *path);

/* The lines of a text, without their newlines, and then NULL. */
const char **text_lines(const char *text, size_t *count);

/* A new private folder in /tmp, and its removal with all that it holds. */
const char *scratch_create(void);
void scratch_remove(const char *path);

#endif
