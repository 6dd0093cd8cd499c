/* Lines from a file or a pipe, in bounded memory. */
#ifndef CLI_INPUT_H
#define CLI_INPUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAX_LINE_BYTES = 8 << 20 /* holds any line that we print */
};

enum input_result {
    INPUT_LINE,
    INPUT_IDLE, /* nothing has come for a while; the next call waits as long as it takes */
    INPUT_END,
    INPUT_TOO_LONG,
    INPUT_FAILED /* see errno */
};

struct input {
    int fd;
    char *buffer;
    size_t start, scanned, end;
    bool is_idle, has_ended;
    int64_t taken; /* bytes of the lines so far */
    int64_t size;  /* of a regular file, else 0 */
};

/* "-" is standard input. False, with errno set, on failure. Close it either way. */
bool input_open(struct input *input, const char *path);
void input_close(struct input *input);

/* The line has a NUL in place of its LF, and may be changed until the next call. */
enum input_result input_next(struct input *input, char **line, size_t *size);

#endif
