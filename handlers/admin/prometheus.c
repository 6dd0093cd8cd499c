/* Samples in version 0.0.4 of Prometheus's text format. */
#include <gesta/metrics.h>

#include "domain/base/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct page {
    FILE *out;
    const char *name; /* of the latest sample */
};

/* The format's third escape is for a line feed, which no name has. */
static void put_label(FILE *out, char separator, gesta_label label)
{
    (void)fprintf(out, "%c%s=\"", separator, label.name);
    for (const char *at = label.value; *at; at++) {
        if (*at == '"' || *at == '\\')
            (void)fputc('\\', out);
        (void)fputc(*at, out);
    }
    (void)fputc('"', out);
}

/* printf() would write a double with the locale's decimal point. */
static void put_value(FILE *out, double value)
{
    uint64_t whole = (uint64_t)(value + 5e-7);
    uint32_t millionths = (uint32_t)((value - (double)whole) * 1e6 + 0.5);
    (void)fprintf(out, " %" PRIu64, whole);
    if (millionths)
        (void)fprintf(out, ".%06" PRIu32, millionths);
    (void)fputc('\n', out);
}

static void put_sample(void *context, const gesta_sample *sample)
{
    struct page *page = context;
    if (strcmp(page->name, sample->name) != 0)
        (void)fprintf(page->out, "# HELP %s %s\n# TYPE %s %s\n", sample->name, sample->help,
                      sample->name, sample->type);
    page->name = sample->name;
    (void)fprintf(page->out, "%s%s", sample->name, sample->suffix);
    for (size_t i = 0; i < sample->label_count; i++)
        put_label(page->out, i ? ',' : '{', sample->labels[i]);
    if (sample->label_count)
        (void)fputc('}', page->out);
    put_value(page->out, sample->value);
}

gesta_status gesta_metrics_text(gesta_store *store, char **text, gesta_error *error)
{
    size_t size = 0;
    *text = NULL;
    struct page page = {open_memstream(text, &size), ""};
    if (!page.out)
        return error_no_memory(error);
    gesta_metrics_read(store, put_sample, &page);
    bool failed = ferror(page.out);
    if (fclose(page.out) == 0 && !failed && *text)
        return error_clear(error);
    free(*text);
    *text = NULL;
    return error_no_memory(error);
}
