/* Reading the CloudEvents of a file, a pipe or a Message DB as records. */
#include "domain/base/error.h"
#include "domain/cloudevents/cloudevent.h"
#include "lib/os/json_stream.h"

#include <gesta/transfer.h>

#include <inttypes.h>

struct reading {
    gesta_input *input;
    gesta_record_visitor *visit;
    void *context;
    gesta_arena arena; /* of the present event */
    gesta_error error;
};

/* Gives false, after putting the place before the message of a fault in the input. */
static bool stop_at(struct reading *reading, gesta_status status, const char *unit, int64_t place)
{
    if (status == GESTA_INVALID)
        error_wrap(&reading->error, status, "%s %" PRId64, unit, place);
    return false;
}

/* False ends the read. */
static bool take_event(struct reading *reading, int64_t place, struct span event)
{
    arena_reset(&reading->arena);
    char *text = arena_text(&reading->arena, event.text, event.size);
    if (!text) {
        error_no_memory(&reading->error);
        return false;
    }

    gesta_record record;
    const char *work_left;
    gesta_error fault;
    gesta_status status = cloudevent_parse(&reading->arena, text, &record, &work_left, &fault);
    if (status == GESTA_INVALID && reading->input->bad)
        return reading->input->bad(reading->context, place, fault.message);
    if (status)
        return stop_at(reading, error_copy(&reading->error, &fault), reading->input->unit, place);
    if (work_left && !reading->input->leave_work) {
        error_set(&reading->error, GESTA_REFUSED,
                  "this export has only the events of a store that also had %.300s; move the store "
                  "with pg_dump, which carries those too, or give --leave-work",
                  work_left);
        return false;
    }

    record.position = place;
    return reading->visit(reading->context, &record);
}

static bool take_message(void *context, int64_t position, const char *json)
{
    return take_event(context, position, span_of(json));
}

static void read_messages(struct reading *reading)
{
    reading->input->unit = "global position";
    gesta_error error;
    if (gesta_message_db_read(reading->input->message_db, NULL, take_message, reading, &error))
        reading->error = error;
}

static void read_objects(struct reading *reading, struct objects *objects)
{
    gesta_input *input = reading->input;
    input->size_bytes = objects->input.size_bytes;
    bool counts_events = false;
    int64_t count = 0;
    for (bool more = true; more;) {
        struct span event;
        gesta_status status = objects_next(objects, &event, &reading->error);
        int64_t line = objects->breaks + 1;
        if (status) {
            more = stop_at(reading, status, "line", line);
        } else if (!event.text) {
            more = !objects->input.has_ended && (!input->pause || input->pause(reading->context));
        } else {
            /* An array may be all on one line. */
            if (count == 0)
                counts_events = objects->has_array;
            count++;
            input->unit = counts_events ? "event" : "line";
            input->read_bytes = input_used_bytes(&objects->input) + (int64_t)event.size;
            more = take_event(reading, counts_events ? count : line, event);
        }
    }
}

gesta_status gesta_cloudevents_read(gesta_input *input, gesta_record_visitor *visit, void *context,
                                    gesta_error *error)
{
    if (!input->path == !input->message_db)
        return error_set(error, GESTA_MISUSE, "an input needs either a path or a Message DB");
    struct reading reading = {.input = input, .visit = visit, .context = context};
    input->unit = "line";
    input->read_bytes = input->size_bytes = 0;

    if (input->message_db) {
        read_messages(&reading);
    } else {
        struct objects objects = {0};
        if (!input_open(&objects.input, input->path, &reading.error))
            read_objects(&reading, &objects);
        input_close(&objects.input);
    }

    arena_free(&reading.arena);
    return error_copy(error, &reading.error);
}
