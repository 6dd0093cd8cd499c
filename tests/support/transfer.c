#include "tests/support/transfer.h"

#include <stdio.h>
#include <stdlib.h>

struct program *import_text(const struct fixture *fixture, const char *lines)
{
    return program_run((struct launch){.argv = GESTA(fixture, "import", "-"), .input = lines});
}

const char *exported(const struct fixture *fixture)
{
    const char *out = assert_exit(RUN_GESTA(fixture, "export", "--leave-work"), 0)->out;
    return *out ? text_of("{%s", strstr(out, "\"specversion\"")) : out;
}

const char *exported_by_copy(struct fixture *fixture, const char *lines)
{
    struct launch launch = {.argv = GESTA(fixture, "import", "--schema=copy", "-"), .input = lines};
    assert_exit(program_run(launch), 0);
    const char *out = assert_exit(RUN_GESTA(fixture, "export", "--schema=copy"), 0)->out;
    db_run(fixture->db, "SET client_min_messages = warning; DROP SCHEMA copy CASCADE");
    return out;
}

#define FOREIGN                                                                        \
    "{\"specversion\":\"1.0\",\"source\":\"/shop\",\"time\":\"2024-05-31T09:30:00Z\"," \
    "\"type\":\"Placed\","

const char *foreign_line(const char *id, const char *subject, const char *more)
{
    return text_of(FOREIGN "\"id\":\"%s\",\"subject\":\"%s\"%s}\n", id, subject, more);
}

const char *foreign_lines(size_t first, size_t count, size_t orders)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    assert_non_null(stream);
    for (size_t n = first; n < first + count; n++)
        (void)fprintf(stream, FOREIGN "\"id\":\"%zu\",\"subject\":\"o%zu\",\"data\":%zu}\n", n,
                      n % orders, n);
    assert_int_equal(fclose(stream), 0);
    const char *kept = text_of("%s", text);
    free(text);
    return kept;
}

void assert_no_faults(const struct fixture *fixture)
{
    assert_string_equal(RUN_GESTA(fixture, "verify")->out, "no faults\n");
}
