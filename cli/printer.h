/* Records on standard output, as CloudEvents, one a line. */
#ifndef CLI_PRINTER_H
#define CLI_PRINTER_H

#include "output.h"

#include <gesta/raw.h>

#define WITH_KEYS_OPTION                                                    \
    {                                                                       \
        "with-keys", NULL, "also print the keys that decrypt personal data" \
    }

/* Start with zeros, and open `out`. */
struct printer {
    struct output out;
    bool with_keys;        /* else it leaves out what would decrypt personal data */
    const char *work_left; /* pending work to report in the next line; needs no escapes */
    char *line;
    size_t room;
};

/* A gesta_record_visitor whose context is a printer. False once a write has failed. */
bool printer_print(void *context, const gesta_record *record);

/* As output_close(). */
int printer_close(struct printer *printer, int code);

#endif
