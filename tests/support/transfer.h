/* Running `gesta` on a fixture's database. Any failure here fails the test. */
#ifndef TESTS_SUPPORT_TRANSFER_H
#define TESTS_SUPPORT_TRANSFER_H

#include "tests/support/fixture.h"
#include "tests/support/program.h"

#define GESTA(fixture, ...) WORDS(gesta_program, "--dsn", (fixture)->db->dsn, __VA_ARGS__)
#define RUN_GESTA(fixture, ...) program_run((struct launch){.argv = GESTA(fixture, __VA_ARGS__)})

struct program *import_text(const struct fixture *fixture, const char *lines);

/* What `gesta export` prints, without its note of work left behind; and the export of a new store
 * that those lines are imported into. */
const char *exported(const struct fixture *fixture);
const char *exported_by_copy(struct fixture *fixture, const char *lines);

/* A line from another system about an order, with `more` members after its type. */
const char *foreign_line(const char *id, const char *subject, const char *more);

/* So many such lines, whose ids and payloads count from `first`, dealt among `orders`. */
const char *foreign_lines(size_t first, size_t count, size_t orders);

void assert_no_faults(const struct fixture *fixture);

#endif
