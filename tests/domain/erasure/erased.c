/* Once a subject is forgotten, nothing that the store keeps or a command prints gives their data
 * back: neither their text, nor the key that would decrypt it. */
#include "tests/support/people.h"
#include "tests/support/program.h"

#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

#define NAME "Zyxwqvutsrq Lovelace"
#define START_OF_NAME "Zyxwqvuts" /* so that a name which was cut short is found too */

enum {
    ADA = 1,
    BOB,
    GUEST_BOOK,
    KEY_BYTES = 72
};

static bool has_base64(const char *text, gesta_bytes secret, int variant)
{
    /* Where the secret starts within a longer value decides how its bytes are grouped. */
    for (size_t skipped = 0; skipped < 3; skipped++) {
        char encoded[256];
        sodium_bin2base64(encoded, sizeof encoded, (const uint8_t *)secret.data + skipped,
                          (secret.size - skipped) / 3 * 3, variant);
        if (strstr(text, encoded))
            return true;
    }
    return false;
}

/* In any case, as hexadecimal, and in both kinds of base64. */
static bool has_encoded(const char *text, gesta_bytes secret)
{
    char hex[256];
    sodium_bin2hex(hex, sizeof hex, secret.data, secret.size);
    return strcasestr(text, hex) || has_base64(text, secret, sodium_base64_VARIANT_ORIGINAL) ||
           has_base64(text, secret, sodium_base64_VARIANT_URLSAFE);
}

static bool has_name(const char *text)
{
    return strcasestr(text, START_OF_NAME) ||
           has_encoded(text, (gesta_bytes){START_OF_NAME, strlen(START_OF_NAME)}) ||
           has_encoded(text, (gesta_bytes){"ZYXWQVUTS", strlen(START_OF_NAME)});
}

static uint8_t key[KEY_BYTES];

/* An export encodes the key behind its subject's id, so this looks for a part of it. */
static bool has_key(const char *text)
{
    return has_encoded(text, (gesta_bytes){key + 24, 32});
}

static const char *output_of(const struct program *program)
{
    if (program->code != 0 && program->code != 1)
        fail_msg("exit code %d: %s", program->code, program->err);
    return text_of("%s%s", program->out, program->err);
}

#define GESTA(fixture, ...) output_of(RUN(gesta_program, __VA_ARGS__, "--dsn", (fixture)->db->dsn))

static const char *admin(struct fixture *fixture, const char *const *words)
{
    int count = 0;
    while (words[count])
        count++;

    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    int code = gesta_admin(fixture->domain, &(gesta_options){.dsn = fixture->db->direct_dsn}, count,
                           (char *const *)words, out, out);
    (void)fclose(out);
    const char *kept = text_of("%s", text);
    free(text);
    if (code > 1)
        fail_msg("admin %s: exit code %d: %s", words[0], code, kept);
    return kept;
}

static const char *dump(const struct test_db *db)
{
    return assert_exit(RUN("pg_dump", "-d", db->direct_dsn), 0)->out;
}

static const char *statistics(struct test_db *db)
{
    return text_of("%s",
                   db_text(db, "SELECT string_agg(s::text, chr(10)) FROM pg_stats s"
                               " WHERE schemaname NOT IN ('pg_catalog', 'information_schema')"));
}

static gesta_status take_greeting(UNUSED gesta_unit *unit, UNUSED const gesta_event *event)
{
    return GESTA_OK;
}

static void wire(struct fixture *fixture)
{
    gesta_subscribe(people_wire(fixture), &(gesta_subscription){.name = "lines",
                                                                .listener = take_greeting,
                                                                .tables = GESTA_NAMES("line")});
    fixture->store = fixture_open(fixture, (gesta_options){0});
    people_abroad = fixture_open(fixture, (gesta_options){.schema = "abroad"});
}

static void use_commands(struct fixture *fixture)
{
    assert_runs(fixture, NAMED_TASK(CHRISTEN, ADA, NAME));
    assert_runs(fixture, NAMED_TASK(CHRISTEN, BOB, "Babbage"));
    assert_runs(fixture, GESTA_VALUE(task, MENTION, nth(GUEST_BOOK), nth(ADA), NAME));
    assert_runs(fixture, TASK(GREET, ADA));
    assert_runs(fixture, TASK(REMIND, ADA));

    /* A history that is long enough for a snapshot. */
    for (int i = 0; i < 4; i++) {
        gesta_value greetings[256];
        gesta_result results[COUNT(greetings)];
        gesta_value greeting = TASK(GREET, GUEST_BOOK);
        for (size_t k = 0; k < COUNT(greetings); k++)
            greetings[k] = greeting;
        assert_int_equal(
            gesta_execute_batch(fixture->store, greetings, COUNT(greetings), NULL, results), 0);
    }

    const gesta_value replying[] = {TASK(SHOW, ADA), TASK(SHOW, GUEST_BOOK), TASK(PORTRAY, ADA),
                                    GESTA_VALUE(task, PORTRAY, nth(50), nth(ADA), NAME)};
    for (size_t i = 0; i < COUNT(replying); i++)
        assert_string_equal(
            run_with(fixture, (gesta_call){.token = text_of("t%zu", i)}, replying[i]), "Ok");
}

static void use_workers(struct fixture *fixture)
{
    people_send(fixture, TASK(SHOW, ADA));
    people_send(fixture, TASK(REFUSE, GUEST_BOOK));
    people_send(fixture, GESTA_VALUE(task, REFUSE, nth(50), nth(ADA), NAME));
    gesta_id parked = people_send(fixture, TASK(BREAK_SQL, ADA));
    db_run(fixture->db, "UPDATE gesta.scheduled_command SET attempts = 9 WHERE id = '%s'",
           gesta_id_format(parked).text);

    people_start(fixture, 1, TASK(BREAK_SQL, ADA));
    people_start(fixture, 2, GESTA_VALUE(task, REFUSE, nth(50), nth(ADA), NAME));
    people_start(fixture, 3, NAMED_TASK(REFUSE_ABROAD, ADA, NAME));
    people_start(fixture, 4, NAMED_TASK(GET_STUCK, ADA, NAME));

    gesta_worker *worker = works_start(fixture, (gesta_worker_options){0});
    db_await(fixture->db, "SELECT count(*) = 3 FROM gesta.event WHERE type = 'SagaEnded'");
    db_await(fixture->db, "SELECT count(*) FILTER (WHERE state = 'parked') = 2"
                          "   AND count(*) FILTER (WHERE state = 'done') = 3"
                          " FROM gesta.scheduled_command");
    db_await(fixture->db, "SELECT stopped FROM gesta.subscription WHERE name = 'stops'");
    db_await(fixture->db, "SELECT count(*) = 2 FROM gesta.parked_event");
    gesta_worker_stop(worker);
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM abroad.token"
                                            " WHERE reply_type = 'gesta_called_off'"),
                     1);
}

/* The search must find what is there to be found, or its silence would mean nothing. */
static void check_the_search(struct fixture *fixture)
{
    const char *ada = text_of("%s", gesta_id_format(nth(ADA)).text);
    assert_true(has_key(dump(fixture->db)));
    assert_true(has_key(GESTA(fixture, "export")));
    assert_true(has_key(GESTA(fixture, "read", "Person", ada, "--with-keys")));
    assert_false(has_key(GESTA(fixture, "read", "Person", ada)));
    assert_false(has_key(GESTA(fixture, "tail")));
    assert_true(has_name(admin(fixture, WORDS("show", ada))));
    assert_true(has_name(GESTA(fixture, "status")));

    db_run(fixture->db, "CREATE TABLE control AS SELECT key, convert_to('x" NAME "', 'UTF8')"
                        " FROM gesta.subject; ANALYZE control");
    assert_true(has_key(statistics(fixture->db)));
    assert_true(has_name(statistics(fixture->db)));
    assert_true(has_name(dump(fixture->db)));
    assert_true(has_name(db_text(fixture->db, "SELECT encode('xy" NAME "', 'base64')")));
    db_run(fixture->db, "DROP TABLE control");
}

static void assert_clean(const char *place, const char *text)
{
    if (has_name(text))
        fail_msg("%s has the name: %.200s", place, strcasestr(text, START_OF_NAME));
    if (has_key(text))
        fail_msg("%s has the key", place);
}
#define CLEAN(text) assert_clean(#text, text)

static void search_commands(struct fixture *fixture)
{
    const char *ada = text_of("%s", gesta_id_format(nth(ADA)).text);
    const char *book = text_of("%s", gesta_id_format(nth(GUEST_BOOK)).text);
    CLEAN(GESTA(fixture, "status"));
    CLEAN(GESTA(fixture, "status", "--json"));
    CLEAN(GESTA(fixture, "read", "Person", ada, "--with-keys"));
    CLEAN(GESTA(fixture, "read", "Person", book, "--with-keys"));
    CLEAN(GESTA(fixture, "read", "Task", ada));
    CLEAN(GESTA(fixture, "tail", "--with-keys"));
    CLEAN(GESTA(fixture, "export"));
    CLEAN(GESTA(fixture, "verify"));
    CLEAN(GESTA(fixture, "recover"));
    CLEAN(GESTA(fixture, "migrate"));

    CLEAN(admin(fixture, WORDS("show", ada)));
    CLEAN(admin(fixture, WORDS("show", ada, "1")));
    CLEAN(admin(fixture, WORDS("show", book)));
    CLEAN(admin(fixture, WORDS("verify")));
    CLEAN(admin(fixture, WORDS("backfill")));
    CLEAN(admin(fixture, WORDS("rebuild", "lines")));

    CLEAN(GESTA(fixture, "retry"));
    CLEAN(GESTA(fixture, "reset", "lines"));
    CLEAN(GESTA(fixture, "retire", "UniqueName"));
}

/* A restored store must gather no more statistics than the original. */
static void search_restored_copy(struct fixture *fixture)
{
    struct test_db *copy = db_create();
    assert_exit(program_run((struct launch){WORDS("psql", "-qX", "-d", copy->direct_dsn),
                                            .input = dump(fixture->db)}),
                0);
    db_run(copy, "ANALYZE");
    assert_contains(statistics(copy), "(gesta,subject,id,");
    CLEAN(statistics(copy));
    db_drop(copy);
}

static void nothing_that_is_kept_or_printed_gives_a_forgotten_name_back(void **state)
{
    struct fixture *fixture = *state;
    wire(fixture);
    use_commands(fixture);
    use_workers(fixture);
    db_run(fixture->db, "ANALYZE");

    gesta_id_text ada = gesta_id_format(nth(ADA));
    const char *hex = db_text(
        fixture->db, "SELECT encode(key, 'hex') FROM gesta.subject WHERE id = '%s'", ada.text);
    assert_false(sodium_hex2bin(key, sizeof key, hex, strlen(hex), NULL, NULL, NULL));
    const char *name_hash = text_of(
        "%s", db_text(fixture->db,
                      "SELECT hash FROM gesta.set_constraint WHERE aggregate_id = '%s'", ada.text));
    check_the_search(fixture);
    search_restored_copy(fixture);

    /* Even now the name is nowhere in plain text, so dead rows and the WAL will not have it. */
    assert_false(has_name(dump(fixture->db)));

    assert_string_equal(run_with(fixture, (gesta_call){.token = "forget"}, TASK(FORGET, ADA)),
                        "Ok");
    gesta_value late = GESTA_VALUE(task, PORTRAY, nth(50), nth(ADA), NAME);
    assert_string_equal(run_with(fixture, (gesta_call){.token = "late"}, late), "Ok");

    CLEAN(dump(fixture->db));
    CLEAN(statistics(fixture->db));
    assert_null(strstr(dump(fixture->db), name_hash));
    assert_null(strstr(statistics(fixture->db), name_hash));
    assert_contains(admin(fixture, WORDS("show", gesta_id_format(nth(BOB)).text)), "Babbage");
    search_commands(fixture);
    gesta_store_close(people_abroad);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(nothing_that_is_kept_or_printed_gives_a_forgotten_name_back),
    };
    return RUN_PLAIN_FIXTURE_TESTS(tests);
}
