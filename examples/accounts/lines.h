/* Splits input into lines in fixed memory. Unlike getline() it never waits for the rest of a line,
 * so it fits an event loop. */
#ifndef LINES_H
#define LINES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_LINE_BYTES 65536

/* Starts as zeros. */
struct lines {
    char buffer[MAX_LINE_BYTES + 1];
    size_t start; /* of what has not been given out */
    size_t end;
    uint64_t count;
    bool is_skipping; /* the rest of a line that is too long */
    bool has_begun;   /* with its first JSON, past any title or comment */
    bool is_document; /* that JSON spans lines */
    bool has_ended;
};

struct line {
    const char *text; /* not terminated; lives until the next lines_read() */
    size_t size;
    uint64_t number;   /* from 1, counting blank lines as an editor does */
    const char *fault; /* why it cannot be used, or NULL */
};

/* Gives the next line that is not blank. False if none is complete yet, or the input has ended. */
bool lines_next(struct lines *lines, struct line *line);

/* Reads once. Call it after lines_next() gave false. False, with errno, on failure. */
bool lines_read(struct lines *lines, int fd);

#endif
