/* The manual page, completion and docs/cli.md, against --help. */
#include "tests/support/db.h"
#include "tests/support/program.h"
#include "tests/support/test.h"

#include <stdlib.h>

/* What bash would offer for the last of these words. */
static const char offer[] = "source <(\"$0\" completion); COMP_WORDS=(gesta \"$@\"); COMP_CWORD=$#;"
                            "_gesta; echo -n \"${COMPREPLY[*]}\"";
#define OFFERS(...) (assert_exit(RUN("bash", "-c", offer, gesta_program, __VA_ARGS__), 0)->out)

static void completion_follows_the_command_line(UNUSED void **state)
{
    assert_string_equal(OFFERS("ret"), "retry retire");
    assert_string_equal(OFFERS("--schema", "tail", "le"), "lease");
    assert_string_equal(OFFERS("--dsn", "=", "host", "=", "x", "lease", ""), "run");
    assert_string_equal(OFFERS("lease", "run", "job", "--t"), "--ttl");
    assert_string_equal(OFFERS("lease", "run", "job", "make", "--t"), "");
    assert_string_equal(OFFERS("tail", "--f"), "--from --follow");
    assert_string_equal(OFFERS("tail", "--from", ""), "");
    assert_string_equal(OFFERS("dev", "--d"), "--data");
    assert_contains(OFFERS("dev", "--", "mapfil"), "mapfile");
}

static void the_manual_and_the_docs_have_every_subcommand(UNUSED void **state)
{
    const char *page =
        RUN("sh", "-c", "\"$0\" manual | sed 's/\\\\[&]//; s/\\\\-/-/g'", gesta_program)->out;
    const char *docs = text_of_file(SOURCE_DIR "/docs/cli.md");
    size_t count;
    const char **line = text_lines(RUN(gesta_program, "--help")->out, &count) + 2;
    for (count = 0; **line; line++, count++) {
        const char *synopsis = *line + 2;
        const char *word = text_of("%.*s", (int)strcspn(synopsis, " "), synopsis);
        assert_contains(page,
                        text_of(".SS\n%.*s\n", (int)(strstr(synopsis, "  ") - synopsis), synopsis));
        assert_contains(docs, text_of("\n| `gesta %s", word));
        assert_contains(OFFERS(word), word);
    }
    assert_true(count > 10);
    assert_contains(page, "message-db DSN");
}

static void the_manual_names_the_environment_and_its_examples_run(UNUSED void **state)
{
    const char *page = RUN(gesta_program, "manual")->out;
    assert_contains(page, ".SH ENVIRONMENT\n.TP\n\\fB\\&GESTA_DSN\n");
    assert_contains(page, "\\&GESTA_SCHEMA\n");

    /* Only the part of an example before a pipe is ours, and the tests do not need jq. */
    const char *run_examples =
        "PATH=$(dirname \"$0\"):$PATH; gesta manual |"
        " sed -n '/^.SH EXAMPLES/,$ { s/^\\\\fB\\\\&//; T; s/\\\\-/-/g; s/|.*//; p }' | sh -ex";
    struct test_db *db = db_create();
    const char *traced = assert_exit(RUN("env", text_of("GESTA_DSN=%s", db->dsn), "sh", "-c",
                                         run_examples, gesta_program),
                                     0)
                             ->err;
    assert_contains(traced, "+ gesta migrate --schema shop\n");
    assert_contains(traced, "+ gesta lease run report");
    db_drop(db);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(completion_follows_the_command_line),
        cmocka_unit_test(the_manual_and_the_docs_have_every_subcommand),
        cmocka_unit_test(the_manual_names_the_environment_and_its_examples_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
