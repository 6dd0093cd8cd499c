/* Running gesta_admin() on a fixture's database, and making input for it. */
#ifndef TESTS_SUPPORT_ADMIN_H
#define TESTS_SUPPORT_ADMIN_H

#include "tests/support/fixture.h"
#include "tests/support/program.h"

struct said {
    int code;
    const char *out, *err;
};

struct said admin_of(struct fixture *fixture, gesta_domain *domain, const char *const *words);

/* Fails the test unless the exit code is this. */
struct said admin_expect(struct said said, int code);
#define ADMIN(fixture, code, ...) \
    admin_expect(admin_of(fixture, (fixture)->domain, WORDS(__VA_ARGS__)), code)

#define ID(n) text_of("%s", gesta_id_format(nth(n)).text)

/* A CloudEvent for the aggregate nth(aggregate), with the id nth(event) and no version. In `data`,
 * a ' stands for a ". */
const char *line_of(uint64_t event, const char *source, uint64_t aggregate, const char *type,
                    const char *data);

/* The path of a file that holds these texts, until the next call. */
const char *file_of(const char *const *texts);
#define FILE_OF(...) file_of(WORDS(__VA_ARGS__))

/* The store in a schema, as CloudEvents. */
const char *lines_in(struct fixture *fixture, const char *schema);

#endif
