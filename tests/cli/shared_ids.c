/* Importing events of two sources that have one UUID, raw and through a domain. */
#include "tests/support/admin.h"
#include "tests/support/transfer.h"

#include <stdio.h>
#include <stdlib.h>

#define SHARED "0190a6a0-0000-7000-8000-00000000000a"

static const char *line_from(const char *source, const char *subject, const char *id)
{
    return text_of("{\"specversion\":\"1.0\",\"id\":\"%s\",\"source\":\"%s\",\"subject\":\"%s\","
                   "\"type\":\"T\",\"tenant\":\"acme\"}\n",
                   id, source, subject);
}

static void assert_imports(struct fixture *fixture, const char *lines, const char *tally)
{
    assert_string_equal(assert_exit(import_text(fixture, lines), 0)->out, tally);
}

static void each_source_has_its_own_ids(void **state)
{
    struct fixture *fixture = *state;
    const char *a = line_from("/a", "o", SHARED);
    const char *b = line_from("/b", "o", SHARED);
    const char *c = line_from("/c", "o", "0190A6A0-0000-7000-8000-00000000000A");
    assert_imports(fixture, text_of("%s%s%s", a, b, b), "2 imported, 1 already there\n");
    assert_imports(fixture, text_of("%s%s%s", c, b, a), "1 imported, 2 already there\n");
    assert_no_faults(fixture);

    const char *lines = exported(fixture);
    assert_contains(lines, "\"id\":\"" SHARED "\",\"source\":\"/a\"");
    assert_contains(lines,
                    "\"id\":\"" SHARED
                    "\",\"gestaid\":\"999264cb-49f6-5c39-bfd5-097da95fedc8\",\"source\":\"/b\"");
    assert_imports(fixture, lines, "0 imported, 3 already there\n");
    struct launch launch = {.argv = GESTA(fixture, "import", "--schema=twin", "-"), .input = lines};
    assert_exit(program_run(launch), 0);
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.event a JOIN twin.event b "
                                            "ON a::text = b::text"),
                     3);

    for (size_t i = 0; i < 2; i++) {
        struct program *run = import_text(fixture, line_from(i ? "/a" : "/b", "other", SHARED));
        assert_contains(assert_exit(run, 1)->err, "another aggregate has its id");
    }
}

static void an_event_may_come_both_as_it_was_and_as_it_was_exported(void **state)
{
    struct fixture *fixture = *state;
    const char *a = line_from("/a", "o", SHARED);
    const char *b = line_from("/b", "o", SHARED);
    assert_imports(fixture, text_of("%s%s", a, b), "2 imported, 0 already there\n");

    const char *const inputs[] = {text_of("%s%s", exported(fixture), b),
                                  text_of("%s%s%s", a, b, exported(fixture))};
    for (size_t i = 0; i < COUNT(inputs); i++) {
        const char *schema = text_of("--schema=both%zu", i);
        struct launch launch = {.argv = GESTA(fixture, "import", schema, "-"), .input = inputs[i]};
        assert_string_equal(assert_exit(program_run(launch), 0)->out,
                            text_of("2 imported, %zu already there\n", i + 1));
    }
}

static void that_holds_for_what_version_0_1_imported(void **state)
{
    struct fixture *fixture = *state;
    const char *a = line_from("/a", "o", SHARED);
    assert_imports(fixture, a, "1 imported, 0 already there\n");
    db_run(fixture->db, "UPDATE gesta.imported_event SET aggregate_type = NULL");

    assert_imports(fixture, text_of("%s%s", line_from("/b", "o", SHARED), a),
                   "1 imported, 1 already there\n");
    assert_exit(import_text(fixture, line_from("/a", "other", SHARED)), 1);
    assert_no_faults(fixture);
}

/* The events from 1 to `count` of a member each, and then the same of one wallet. */
static const char *members_then_payments(unsigned count)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    assert_non_null(stream);
    for (unsigned n = 1; n <= count; n++)
        (void)fputs(line_of(n, "Member", n, "Joined", text_of("{'login':'m%u'}", n)), stream);
    for (unsigned n = 1; n <= count; n++)
        (void)fputs(line_of(n, "Wallet", 1, "Moved", "{'amount':1}"), stream);
    assert_int_equal(fclose(stream), 0);
    const char *lines = text_of("%s", text);
    free(text);
    return lines;
}

static void it_holds_across_batches_through_a_domain_and_in_a_dry_run(void **state)
{
    struct fixture *fixture = *state;
    const char *lines = members_then_payments(2500);
    const char *file = FILE_OF(lines);
    assert_string_equal(ADMIN(fixture, 0, "import", "--dry-run", file).out,
                        "5000 to import, 0 already there, 0 bad\n");
    assert_string_equal(ADMIN(fixture, 0, "import", file).out, "5000 imported, 0 already there\n");
    assert_string_equal(ADMIN(fixture, 0, "import", file).out, "0 imported, 5000 already there\n");
    assert_int_equal(balance_of(fixture->store, 1), 2500);
    assert_no_faults(fixture);

    struct launch raw = {.argv = GESTA(fixture, "import", "--schema=raw", "-"), .input = lines};
    assert_string_equal(assert_exit(program_run(raw), 0)->out, "5000 imported, 0 already there\n");
    assert_int_equal(db_number(fixture->db,
                               "SELECT count(*) FROM gesta.event a JOIN raw.event b "
                               "USING (id, aggregate_type, version) "
                               "WHERE a.origin::text IS NOT DISTINCT FROM b.origin::text"),
                     5000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(each_source_has_its_own_ids),
        FIXTURE_TEST(an_event_may_come_both_as_it_was_and_as_it_was_exported),
        FIXTURE_TEST(that_holds_for_what_version_0_1_imported),
        FIXTURE_TEST(it_holds_across_batches_through_a_domain_and_in_a_dry_run),
    };
    unsetenv("GESTA_SCHEMA");
    return RUN_PLAIN_FIXTURE_TESTS(tests);
}
