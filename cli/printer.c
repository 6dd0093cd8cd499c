#include "printer.h"

#include <gesta/cloudevents.h>

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The layout of gesta_record.keys: see docs/format.md. */
struct subject_key {
    gesta_id subject;
    unsigned char box[72]; /* zeros once the subject is forgotten */
};

/* Whether a record is an erasure, whose keys only say who was forgotten. A copy that follows the
 * log needs them, and they decrypt nothing. */
static bool is_erasure(const gesta_record *record)
{
    static const struct subject_key forgotten;
    const struct subject_key *keys = record->keys.data;
    for (size_t i = 0; i < record->keys.size / sizeof *keys; i++)
        if (memcmp(keys[i].box, forgotten.box, sizeof forgotten.box) != 0)
            return false;
    return strncmp(record->type, "gesta:", strlen("gesta:")) == 0;
}

/* Gives the length of the record's text, which is in `line`; or 0 when out of memory. */
static size_t format(struct printer *printer, const gesta_record *record)
{
    size_t size = gesta_cloudevent_format(record, printer->line, printer->room);
    if (size < printer->room)
        return size;

    free(printer->line);
    printer->line = malloc(2 * size);
    printer->room = printer->line ? 2 * size : 0;
    return printer->line ? gesta_cloudevent_format(record, printer->line, printer->room) : 0;
}

bool printer_print(void *context, const gesta_record *record)
{
    struct printer *printer = context;
    gesta_record shown = *record;
    if (!printer->with_keys && !is_erasure(record))
        shown.keys = (gesta_bytes){0};

    size_t size = format(printer, &shown);
    if (!size) {
        printer->out.failure = ENOMEM;
        return false;
    }

    size_t done = 0;
    if (printer->work_left) {
        output_text(&printer->out, "{\"gestaworkleft\":\"");
        output_text(&printer->out, printer->work_left);
        output_text(&printer->out, "\",");
        printer->work_left = NULL;
        done = strlen("{");
    }
    output_json(&printer->out, printer->line + done, size - done);
    return output_end_line(&printer->out);
}

int printer_close(struct printer *printer, int code)
{
    free(printer->line);
    return output_close(&printer->out, code);
}
