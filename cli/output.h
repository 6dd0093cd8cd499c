/* JSON lines on standard output, in place of stdio. It writes whole lines, unless one is very
 * long, so a signal leaves no partial line in a file. After a failure nothing more is written. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include <stdbool.h>
#include <stddef.h>

enum {
    OUTPUT_BYTES = 256 << 10
};

struct output {
    bool is_terminal;
    bool is_file;
    int failure; /* an errno */
    size_t size;
    char buffer[OUTPUT_BYTES];
};

/* From here on a closed pipe ends the process by SIGPIPE, even if that was inherited as ignored. */
void output_open(struct output *out);

/* Adds text as it is. */
void output_text(struct output *out, const char *text);

/* Adds valid JSON byte for byte, but with a space for each line break. On a terminal, characters
 * that it would obey become escapes. The value stays the same. */
void output_json(struct output *out, const char *json, size_t size);

/* These give false once a write has failed. */
bool output_end_line(struct output *out);
bool output_flush(struct output *out);

/* Flushes, and has a file written to disk, which is when some failures show. */
void output_sync(struct output *out);

/* Flushes and sleeps. If the reader goes away meanwhile, this fails as a write would. */
bool output_pause(struct output *out, int ms);

/* Flushes, and gives `code` or else reports the failure. */
int output_close(struct output *out, int code);

#endif
