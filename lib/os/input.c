#include "lib/os/input.h"

#include "domain/base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    IDLE_MS = 100,
    STILL_IDLE_MS = 1000,
    MARK_BYTES = 2,
    ADDED_BYTES = 2 * INPUT_READ_BYTES /* two bytes of UTF-16 can become three */
};

/* A path may be a misplaced DSN, whose password no message should repeat. */
static gesta_status refuse_path(const char *path, gesta_error *error)
{
    error_system(error, strpbrk(path, ":=@") ? "..." : path);
    return error_set(error, GESTA_INVALID, "cannot read %s", error->message);
}

gesta_status input_open(struct input *input, const char *path, gesta_error *error)
{
    *input = (struct input){.fd = STDIN_FILENO};
    if (strcmp(path, "-") != 0) {
        input->fd = open(path, O_RDONLY | O_CLOEXEC);
        input->owns_fd = input->fd >= 0;
    }
    struct stat file;
    if (input->fd < 0 || fstat(input->fd, &file) != 0)
        return refuse_path(path, error);
    if (S_ISDIR(file.st_mode)) {
        errno = EISDIR;
        return refuse_path(path, error);
    }
    input->size_bytes = S_ISREG(file.st_mode) ? file.st_size : 0;

    input->text = malloc(INPUT_HELD_BYTES + ADDED_BYTES + 1);
    input->raw = malloc(INPUT_READ_BYTES);
    if (!input->text || !input->raw)
        return error_no_memory(error);
    *input->text = '\0';
    return GESTA_OK;
}

void input_close(struct input *input)
{
    if (input->owns_fd)
        close(input->fd);
    if (input->is_utf16)
        iconv_close(input->from_utf16);
    free(input->text);
    free(input->raw);
}

/* Only a byte-order mark says that the input is UTF-16. */
static gesta_status read_mark(struct input *input, gesta_error *error)
{
    if (memcmp(input->raw, "\xff\xfe", MARK_BYTES) != 0 &&
        memcmp(input->raw, "\xfe\xff", MARK_BYTES) != 0)
        return GESTA_OK;
    input->from_utf16 = iconv_open("UTF-8", "UTF-16");
    input->is_utf16 = (intptr_t)input->from_utf16 != -1;
    return input->is_utf16 ? GESTA_OK : error_system(error, "cannot convert from UTF-16");
}

/* Makes text of the raw bytes. What precedes a fault is given first, so that the next call fails
 * with the caller at the right place. */
static gesta_status decode(struct input *input, gesta_error *error)
{
    char *from = input->raw;
    char *to = input->text + input->end;
    size_t room = ADDED_BYTES;
    bool is_bad = false;
    if (input->is_utf16) {
        is_bad = iconv(input->from_utf16, &from, &input->raw_size, &to, &room) == (size_t)-1 &&
                 (errno == EILSEQ || input->has_ended);
        memmove(input->raw, from, input->raw_size);
    } else {
        memcpy(to, from, input->raw_size);
        room -= input->raw_size;
        input->raw_size = 0;
    }

    size_t added = ADDED_BYTES - room;
    input->end += added;
    input->text[input->end] = '\0';
    return is_bad && !added ? error_set(error, GESTA_INVALID, "it is not valid UTF-16") : GESTA_OK;
}

gesta_status input_read(struct input *input, gesta_error *error)
{
    input->end -= input->start;
    if (input->start)
        memmove(input->text, input->text + input->start, input->end + 1);
    input->start = 0;

    struct pollfd stream = {.fd = input->fd, .events = POLLIN};
    input->is_idle = poll(&stream, 1, input->is_idle ? STILL_IDLE_MS : IDLE_MS) == 0;
    if (input->is_idle)
        return GESTA_OK;
    ssize_t size =
        read(input->fd, input->raw + input->raw_size, INPUT_READ_BYTES - input->raw_size);
    if (size < 0)
        return errno == EINTR || errno == EAGAIN ? GESTA_OK
                                                 : error_system(error, "cannot read the input");

    bool was_unknown = input->file_bytes < MARK_BYTES;
    input->raw_size += (size_t)size;
    input->file_bytes += size;
    input->has_ended = size == 0;
    if (input->file_bytes < MARK_BYTES)
        return input->has_ended ? decode(input, error) : GESTA_OK;
    gesta_status status = was_unknown ? read_mark(input, error) : GESTA_OK;
    return status ? status : decode(input, error);
}

int64_t input_used_bytes(const struct input *input)
{
    int64_t unused = (int64_t)(input->end - input->start) * (input->is_utf16 ? 2 : 1);
    return unused < input->file_bytes ? input->file_bytes - unused : 0;
}
