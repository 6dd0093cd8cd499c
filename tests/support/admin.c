#include "tests/support/admin.h"

#include <gesta/cloudevents.h>

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct said admin_of(struct fixture *fixture, gesta_domain *domain, const char *const *words)
{
    char *texts[2] = {0};
    size_t sizes[2] = {0};
    FILE *out = open_memstream(&texts[0], &sizes[0]);
    FILE *err = open_memstream(&texts[1], &sizes[1]);
    int count = 0;
    while (words[count])
        count++;
    int code = gesta_admin(domain, &(gesta_options){.dsn = fixture->db->dsn}, count,
                           (char *const *)words, out, err);
    assert_int_equal(fclose(out) | fclose(err), 0);

    struct said said = {code, text_of("%s", texts[0]), text_of("%s", texts[1])};
    free(texts[0]);
    free(texts[1]);
    return said;
}

struct said admin_expect(struct said said, int code)
{
    if (said.code != code)
        fail_msg("expected exit code %d, got %d: %s%s", code, said.code, said.out, said.err);
    return said;
}

const char *line_of(uint64_t event, const char *source, uint64_t aggregate, const char *type,
                    const char *data)
{
    char *json = strdup(data);
    assert_non_null(json);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    const char *line = text_of(
        "{\"specversion\":\"1.0\",\"id\":\"%s\",\"source\":\"%s\",\"subject\":\"%s\","
        "\"type\":\"%s\",\"time\":\"2024-05-31T09:30:00Z\",\"data\":%s}\n",
        gesta_id_format(nth(event)).text, source, gesta_id_format(nth(aggregate)).text, type, json);
    free(json);
    return line;
}

const char *file_of(const char *const *texts)
{
    static int fd = -1;
    if (fd >= 0)
        close(fd);
    fd = memfd_create("input", MFD_CLOEXEC);
    for (; *texts; texts++)
        assert_int_equal(write(fd, *texts, strlen(*texts)), strlen(*texts));
    return text_of("/proc/self/fd/%d", fd);
}

static bool print_record(void *context, const gesta_record *record)
{
    gesta_record unplaced = *record;
    unplaced.position = 1; /* which a copy draws anew */
    size_t size = gesta_cloudevent_format(&unplaced, NULL, 0) + 1;
    char *line = malloc(size);
    assert_non_null(line);
    gesta_cloudevent_format(&unplaced, line, size);
    (void)fprintf(context, "%s\n", line);
    free(line);
    return true;
}

const char *lines_in(struct fixture *fixture, const char *schema)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    gesta_store *store = NULL;
    assert_status(gesta_raw_open(&(gesta_options){.dsn = fixture->db->dsn, .schema = schema},
                                 &store, &fixture->error),
                  GESTA_OK, fixture->error);
    assert_status(
        gesta_log_read_raw(store, &(gesta_cursor){0}, NULL, print_record, stream, &fixture->error),
        GESTA_OK, fixture->error);
    gesta_store_close(store);
    assert_int_equal(fclose(stream), 0);

    const char *lines = text_of("%s", text);
    free(text);
    return lines;
}
