#include "input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READ_BYTES = 256 << 10,
    IDLE_MS = 100
};

bool input_open(struct input *input, const char *path)
{
    *input = (struct input){.buffer = malloc(MAX_LINE_BYTES + READ_BYTES + 1)};
    input->fd = strcmp(path, "-") == 0 ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    struct stat file;
    if (input->fd < 0 || !input->buffer || fstat(input->fd, &file) != 0)
        return false;
    input->size = S_ISREG(file.st_mode) ? file.st_size : 0;
    errno = EISDIR;
    return !S_ISDIR(file.st_mode);
}

void input_close(struct input *input)
{
    if (input->fd > STDIN_FILENO)
        close(input->fd);
    free(input->buffer);
}

/* Gives INPUT_LINE if there may be one now. */
static enum input_result fill(struct input *input)
{
    if (input->start)
        memmove(input->buffer, input->buffer + input->start, input->end - input->start);
    input->scanned = input->end -= input->start;
    input->start = 0;
    if (input->end > MAX_LINE_BYTES)
        return INPUT_TOO_LONG;
    struct pollfd stream = {.fd = input->fd, .events = POLLIN};
    input->is_idle = poll(&stream, 1, input->is_idle ? -1 : IDLE_MS) == 0;
    if (input->is_idle)
        return INPUT_IDLE;
    ssize_t size = read(input->fd, input->buffer + input->end, READ_BYTES);
    if (size < 0)
        return errno == EINTR || errno == EAGAIN ? INPUT_LINE : INPUT_FAILED;
    input->end += (size_t)size;
    input->has_ended = size == 0;
    if (input->has_ended && input->end)
        input->buffer[input->end++] = '\n';
    return INPUT_LINE;
}

enum input_result input_next(struct input *input, char **line, size_t *size)
{
    char *end = NULL;
    while (!(end = memchr(input->buffer + input->scanned, '\n', input->end - input->scanned))) {
        enum input_result result = input->has_ended ? INPUT_END : fill(input);
        if (result != INPUT_LINE)
            return result;
    }
    *end = '\0';
    *line = input->buffer + input->start;
    *size = (size_t)(end - *line);
    input->scanned = input->start += *size + 1;
    input->taken += (int64_t)*size + 1;
    return *size > MAX_LINE_BYTES ? INPUT_TOO_LONG : INPUT_LINE;
}
