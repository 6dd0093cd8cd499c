/* Text from a file or a pipe, as UTF-8 and in bounded memory. */
#ifndef LIB_OS_INPUT_H
#define LIB_OS_INPUT_H

#include <gesta/error.h>

#include <iconv.h>

enum {
    INPUT_HELD_BYTES = 8 << 20, /* the most that may be unused at a read */
    INPUT_READ_BYTES = 256 << 10
};

struct input {
    char *text;        /* a NUL follows `end` */
    size_t start, end; /* of what is unused; the caller moves `start` on */
    bool has_ended;
    bool is_idle;       /* the last read waited a while, and nothing came */
    int64_t file_bytes; /* of the input so far */
    int64_t size_bytes; /* of a regular file, else 0 */

    int fd;
    bool owns_fd;
    char *raw; /* what was read, and is not text yet */
    size_t raw_size;
    bool is_utf16;
    iconv_t from_utf16;
};

/* "-" is standard input. Close it whatever this gives. */
gesta_status input_open(struct input *input, const char *path, gesta_error *error);
void input_close(struct input *input);

/* Moves what is unused to the start of `text`, and adds what has come, which may be nothing. */
gesta_status input_read(struct input *input, gesta_error *error);

/* How many of the input's own bytes lie before `start`; for UTF-16, an estimate. */
int64_t input_used_bytes(const struct input *input);

#endif
