#include "lines.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Takes the text up to a newline or the end of the input, or a whole buffer that has neither. */
static bool take_piece(struct lines *lines, struct line *piece)
{
    const char *text = lines->buffer + lines->start;
    size_t available = lines->end - lines->start;
    const char *newline = memchr(text, '\n', available);
    if (newline) {
        *piece = (struct line){.text = text, .size = (size_t)(newline - text)};
        lines->start += piece->size + 1;
        return true;
    }
    if (available > MAX_LINE_BYTES || (lines->has_ended && available > 0)) {
        *piece = (struct line){.text = text, .size = available};
        lines->start = lines->end;
        return true;
    }
    return false;
}

/* A byte-order mark can start any line, since files get joined with cat. */
static void trim(struct line *line)
{
    size_t mark = strlen(BYTE_ORDER_MARK);
    if (line->size >= mark && memcmp(line->text, BYTE_ORDER_MARK, mark) == 0) {
        line->text += mark;
        line->size -= mark;
    }
    while (line->size > 0 && isspace((unsigned char)line->text[line->size - 1]))
        line->size--;
}

/* Whether it is several objects with a CR between them, which no JSON text can be. */
static bool has_bare_return(const struct line *line)
{
    for (size_t i = 0; i + 3 <= line->size; i++)
        if (memcmp(line->text + i, "}\r{", 3) == 0)
            return true;
    return false;
}

/* Whether the line starts a JSON array, or a list or object of some other shape, that goes on. */
static bool starts_document(const struct line *line)
{
    size_t first = 0;
    while (first + 1 < line->size && isspace((unsigned char)line->text[first]))
        first++;
    char last = line->text[line->size - 1];
    return last == '[' || last == '{' || last == ',' || (line->text[first] == '[' && last != ']');
}

bool lines_next(struct lines *lines, struct line *line)
{
    while (take_piece(lines, line)) {
        bool is_continuation = lines->is_skipping;
        lines->is_skipping = line->size > MAX_LINE_BYTES;
        if (is_continuation)
            continue;

        line->number = ++lines->count;
        if (has_bare_return(line))
            line->fault = "the lines end with CR alone; save the file with LF or CRLF";
        else if (line->size > MAX_LINE_BYTES)
            line->fault = "the line is longer than 65536 bytes";
        else if (memchr(line->text, '\0', line->size))
            line->fault = "the line holds a NUL byte; if the file is UTF-16, save it as UTF-8";
        else
            trim(line);
        if (line->size == 0)
            continue;

        /* The last item of an array has no comma, so it alone would pass for a JSON line. */
        bool ends_object = line->text[line->size - 1] == '}';
        if (!lines->has_begun)
            lines->is_document = !line->fault && starts_document(line);
        lines->has_begun |= lines->is_document || ends_object;
        if (lines->is_document)
            line->fault =
                "the input is JSON that spans lines, such as an array, so none of it is "
                "run; give one object a line, with no commas between, as jq -c '.[]' does";
        else if (!line->fault && !ends_object)
            line->fault = "expected one whole JSON object on the line, and nothing around it";
        return true;
    }
    return false;
}

bool lines_read(struct lines *lines, int fd)
{
    lines->end -= lines->start;
    memmove(lines->buffer, lines->buffer + lines->start, lines->end);
    lines->start = 0;

    ssize_t size = read(fd, lines->buffer + lines->end, sizeof lines->buffer - lines->end);
    if (size < 0)
        return errno == EINTR || errno == EAGAIN;
    lines->end += (size_t)size;
    lines->has_ended = size == 0;
    return true;
}
