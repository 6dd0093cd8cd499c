#include "lib/os/json_stream.h"

#include "domain/base/error.h"

#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static gesta_status refuse(gesta_error *error, const char *cause)
{
    return error_set(error, GESTA_INVALID, "%s", cause);
}

static gesta_status refuse_nul(gesta_error *error)
{
    return refuse(error, "it has a NUL byte; the input must be UTF-8, or UTF-16 with a byte-order "
                         "mark, and not compressed");
}

static void use(struct objects *objects, size_t size)
{
    const char *at = objects->input.text + objects->input.start;
    const char *end = at + size;
    for (; (at = memchr(at, '\n', (size_t)(end - at))); at++)
        objects->breaks++;
    objects->input.start += size;
}

/* Moves over an array's bracket or comma, where one belongs. */
static bool take_mark(struct objects *objects, char mark)
{
    enum objects_place place = objects->place;
    if (mark == '[' && place == OBJECTS_OUTSIDE)
        objects->place = OBJECTS_AFTER_BRACKET;
    else if (mark == ',' && place == OBJECTS_AFTER_ITEM)
        objects->place = OBJECTS_AFTER_COMMA;
    else if (mark == ']' && (place == OBJECTS_AFTER_BRACKET || place == OBJECTS_AFTER_ITEM))
        objects->place = OBJECTS_OUTSIDE;
    else
        return false;
    objects->has_array = true;
    use(objects, 1);
    return true;
}

static gesta_status refuse_mark(const struct objects *objects, char mark, gesta_error *error)
{
    if (!mark)
        return refuse_nul(error);
    if (objects->place == OBJECTS_AFTER_ITEM)
        return refuse(error, "an event in an array must be followed by a comma or by ]");
    if (objects->place == OBJECTS_OUTSIDE && mark == ',')
        return refuse(error, "a comma stands between events that are not in an array");
    if (objects->place == OBJECTS_AFTER_COMMA && mark == ']')
        return refuse(error, "a comma follows the array's last event");
    return refuse(error, "it is not a JSON object");
}

/* Moves to the start of an object. GESTA_PENDING: more text is needed. */
static gesta_status find_start(struct objects *objects, gesta_error *error)
{
    struct input *input = &objects->input;
    for (;;) {
        use(objects, strspn(input->text + input->start, JSON_SPACE));
        const char *at = input->text + input->start;
        size_t left = input->end - input->start;
        size_t mark = strlen(BYTE_ORDER_MARK);
        if (!left || (left < mark && !input->has_ended && memcmp(at, BYTE_ORDER_MARK, left) == 0))
            return GESTA_PENDING;

        if (*at == '{' && objects->place != OBJECTS_AFTER_ITEM)
            return GESTA_OK;
        if (strncmp(at, BYTE_ORDER_MARK, mark) == 0) /* anywhere, since files get joined */
            use(objects, mark);
        else if (!take_mark(objects, *at))
            return refuse_mark(objects, *at, error);
    }
}

/* Scans on to the object's end. GESTA_PENDING: more text is needed. */
static gesta_status find_end(struct objects *objects, gesta_error *error)
{
    const struct input *input = &objects->input;
    const char *start = input->text + input->start;
    const char *stop = json_scan(&objects->scan, start + objects->scanned);
    objects->scanned = (size_t)(stop - start);
    if (objects->scanned > INPUT_HELD_BYTES)
        return refuse(error, "it is over the limit of 8 MiB, or lacks a closing brace");
    if (objects->scan.is_done)
        return GESTA_OK;
    if (stop == input->text + input->end)
        return GESTA_PENDING;
    return *stop ? refuse(error, "a line ends within a string; the event is cut short")
                 : refuse_nul(error);
}

static gesta_status check_end(const struct objects *objects, gesta_error *error)
{
    if (objects->scanned)
        return refuse(error, "the input ends within this event, which is cut short or lacks a "
                             "closing brace");
    if (objects->place != OBJECTS_OUTSIDE)
        return refuse(error, "the input ends within an array; it is cut short");
    return GESTA_OK;
}

gesta_status objects_next(struct objects *objects, struct span *object, gesta_error *error)
{
    struct input *input = &objects->input;
    *object = (struct span){0};
    if (objects->scan.is_done) {
        use(objects, objects->scanned);
        objects->scan = (struct json_scan){0};
        objects->scanned = 0;
        if (objects->place != OBJECTS_OUTSIDE)
            objects->place = OBJECTS_AFTER_ITEM;
    }

    for (;;) {
        gesta_status status = objects->scanned ? GESTA_OK : find_start(objects, error);
        if (!status)
            status = find_end(objects, error);
        if (!status)
            *object = (struct span){input->text + input->start, objects->scanned};
        if (status != GESTA_PENDING)
            return status;
        if (input->has_ended)
            return check_end(objects, error);

        status = input_read(input, error);
        if (status || input->is_idle)
            return status;
    }
}
