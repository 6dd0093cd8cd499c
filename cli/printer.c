#include "printer.h"

#include <gesta/cloudevents.h>

#include <errno.h>
#include <stdlib.h>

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
    size_t size = format(printer, record);
    if (!size) {
        printer->out.failure = ENOMEM;
        return false;
    }
    output_json(&printer->out, printer->line, size);
    return output_end_line(&printer->out);
}

int printer_close(struct printer *printer, int code)
{
    free(printer->line);
    return output_close(&printer->out, code);
}
