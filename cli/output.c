#include "output.h"

#include "report.h"

#include <gesta/character.h>

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FLUSH_BYTES = OUTPUT_BYTES / 4
};

void output_open(struct output *out)
{
    (void)signal(SIGPIPE, SIG_DFL);
    out->is_terminal = isatty(STDOUT_FILENO);
    struct stat stream;
    out->is_file = fstat(STDOUT_FILENO, &stream) == 0 && S_ISREG(stream.st_mode);
    out->failure = 0;
    out->size = 0;
}

bool output_flush(struct output *out)
{
    for (size_t done = 0; done < out->size && !out->failure;) {
        ssize_t written = write(STDOUT_FILENO, out->buffer + done, out->size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN) /* another process has made the stream non-blocking */
            poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            out->failure = errno;
    }
    out->size = 0;
    return !out->failure;
}

static void add(struct output *out, const char *bytes, size_t size)
{
    while (size) {
        if (out->size == OUTPUT_BYTES)
            output_flush(out);
        size_t part = size < OUTPUT_BYTES - out->size ? size : OUTPUT_BYTES - out->size;
        memcpy(out->buffer + out->size, bytes, part);
        out->size += part;
        bytes += part;
        size -= part;
    }
}

void output_text(struct output *out, const char *text)
{
    add(out, text, strlen(text));
}

/* Adds one character of a JSON string, and gives its size. */
static size_t add_character(struct output *out, const char *at)
{
    gesta_character character = gesta_character_at(at);
    char escape[sizeof "\\u0000"];
    if (character.is_safe)
        add(out, at, character.size);
    else
        add(out, escape, (size_t)snprintf(escape, sizeof escape, "\\u%04x", character.code_point));
    return character.size;
}

/* A raw line break or tab can only be between tokens, and another unsafe character in a string. */
void output_json(struct output *out, const char *json, size_t size)
{
    for (const char *end = json + size; json < end;) {
        size_t kept = out->is_terminal ? strspn(json, "\t") : strcspn(json, "\r\n");
        kept = kept < (size_t)(end - json) ? kept : (size_t)(end - json);
        add(out, json, kept);
        json += kept;
        if (json == end)
            break;
        if (*json == '\r' || *json == '\n') {
            output_text(out, " ");
            json++;
        } else {
            json += add_character(out, json);
        }
    }
}

bool output_end_line(struct output *out)
{
    output_text(out, "\n");
    return out->size < FLUSH_BYTES ? !out->failure : output_flush(out);
}

void output_sync(struct output *out)
{
    if (output_flush(out) && out->is_file && fsync(STDOUT_FILENO) != 0)
        out->failure = errno;
}

bool output_pause(struct output *out, int ms)
{
    struct pollfd stream = {.fd = STDOUT_FILENO};
    if (output_flush(out) && poll(&stream, 1, ms) > 0) {
        out->failure = stream.revents & POLLNVAL ? EBADF : EPIPE;
        if (out->failure == EPIPE)
            (void)raise(SIGPIPE);
    }
    return !out->failure;
}

int output_close(struct output *out, int code)
{
    if (output_flush(out))
        return code;
    return report(EXIT_FAILED, "cannot write the output: %s", strerror(out->failure));
}
