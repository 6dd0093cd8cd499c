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

#define GESTA(site, ...) output_of(RUN(gesta_program, __VA_ARGS__, "--dsn", (site)->db->dsn))

static const char *admin(struct site *site, const char *const *words)
{
    int count = 0;
    while (words[count])
        count++;

    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    int code = gesta_admin(site->domain, &(gesta_options){.dsn = site->db->direct_dsn}, count,
                           (char *const *)words, out, out);
    (void)fclose(out);
    const char *kept = text_of("%s", text);
    free(text);
    if (code > 1)
        fail_msg("admin %s: exit code %d: %s", words[0], code, kept);
    return kept;
}

static const char *dump(const struct db *db)
{
    return assert_exit(RUN("pg_dump", "-d", db->direct_dsn), 0)->out;
}

static const char *statistics(struct db *db)
{
    return text_of("%s",
                   db_text(db, "SELECT string_agg(s::text, chr(10)) FROM pg_stats s"
                               " WHERE schemaname NOT IN ('pg_catalog', 'information_schema')"));
}

static gesta_status take_greeting(UNUSED gesta_unit *unit, UNUSED const gesta_event *event)
{
    return GESTA_OK;
}

static void wire(struct site *site)
{
    gesta_subscribe(people_wire(site), &(gesta_subscription){.name = "lines",
                                                             .listener = take_greeting,
                                                             .tables = GESTA_NAMES("line")});
    site->store = site_open(site, (gesta_options){0});
    people_abroad = site_open(site, (gesta_options){.schema = "abroad"});
}

static void use_commands(struct site *site)
{
    assert_runs(site, NAMED_TASK(CHRISTEN, ADA, NAME));
    assert_runs(site, NAMED_TASK(CHRISTEN, BOB, "Babbage"));
    assert_runs(site, GESTA_VALUE(task, MENTION, nth(GUEST_BOOK), nth(ADA), NAME));
    assert_runs(site, TASK(GREET, ADA));
    assert_runs(site, TASK(REMIND, ADA));

    /* A history that is long enough for a snapshot. */
    for (int i = 0; i < 4; i++) {
        gesta_value greetings[256];
        gesta_result results[COUNT(greetings)];
        gesta_value greeting = TASK(GREET, GUEST_BOOK);
        for (size_t k = 0; k < COUNT(greetings); k++)
            greetings[k] = greeting;
        assert_int_equal(
            gesta_execute_batch(site->store, greetings, COUNT(greetings), NULL, results), 0);
    }

    const gesta_value replying[] = {TASK(SHOW, ADA), TASK(SHOW, GUEST_BOOK), TASK(PORTRAY, ADA),
                                    GESTA_VALUE(task, PORTRAY, nth(50), nth(ADA), NAME)};
    for (size_t i = 0; i < COUNT(replying); i++)
        assert_string_equal(run_with(site, (gesta_call){.token = text_of("t%zu", i)}, replying[i]),
                            "Ok");
}

static void use_workers(struct site *site)
{
    people_send(site, TASK(SHOW, ADA));
    people_send(site, TASK(REFUSE, GUEST_BOOK));
    people_send(site, GESTA_VALUE(task, REFUSE, nth(50), nth(ADA), NAME));
    gesta_id parked = people_send(site, TASK(BREAK_SQL, ADA));
    db_run(site->db, "UPDATE gesta.scheduled_command SET attempts = 9 WHERE id = '%s'",
           gesta_id_format(parked).text);

    people_start(site, 1, TASK(BREAK_SQL, ADA));
    people_start(site, 2, GESTA_VALUE(task, REFUSE, nth(50), nth(ADA), NAME));
    people_start(site, 3, NAMED_TASK(REFUSE_ABROAD, ADA, NAME));
    people_start(site, 4, NAMED_TASK(GET_STUCK, ADA, NAME));

    gesta_worker *worker = works_start(site, (gesta_worker_options){0});
    db_await(site->db, "SELECT count(*) = 3 FROM gesta.event WHERE type = 'SagaEnded'");
    db_await(site->db, "SELECT count(*) FILTER (WHERE state = 'parked') = 2"
                       "   AND count(*) FILTER (WHERE state = 'done') = 3"
                       " FROM gesta.scheduled_command");
    db_await(site->db, "SELECT stopped FROM gesta.subscription WHERE name = 'stops'");
    db_await(site->db, "SELECT count(*) = 2 FROM gesta.parked_event");
    gesta_worker_stop(worker);
    assert_int_equal(db_number(site->db, "SELECT count(*) FROM abroad.token"
                                         " WHERE reply_type = 'gesta_called_off'"),
                     1);
}

/* The search must find what is there to be found, or its silence would mean nothing. */
static void check_the_search(struct site *site)
{
    const char *ada = text_of("%s", gesta_id_format(nth(ADA)).text);
    assert_true(has_key(dump(site->db)));
    assert_true(has_key(GESTA(site, "export")));
    assert_true(has_key(GESTA(site, "read", "Person", ada, "--with-keys")));
    assert_false(has_key(GESTA(site, "read", "Person", ada)));
    assert_false(has_key(GESTA(site, "tail")));
    assert_true(has_name(admin(site, WORDS("show", ada))));
    assert_true(has_name(GESTA(site, "status")));

    db_run(site->db, "CREATE TABLE control AS SELECT key, convert_to('x" NAME "', 'UTF8')"
                     " FROM gesta.subject; ANALYZE control");
    assert_true(has_key(statistics(site->db)));
    assert_true(has_name(statistics(site->db)));
    assert_true(has_name(dump(site->db)));
    assert_true(has_name(db_text(site->db, "SELECT encode('xy" NAME "', 'base64')")));
    db_run(site->db, "DROP TABLE control");
}

static void assert_clean(const char *place, const char *text)
{
    if (has_name(text))
        fail_msg("%s has the name: %.200s", place, strcasestr(text, START_OF_NAME));
    if (has_key(text))
        fail_msg("%s has the key", place);
}
#define CLEAN(text) assert_clean(#text, text)

static void search_commands(struct site *site)
{
    const char *ada = text_of("%s", gesta_id_format(nth(ADA)).text);
    const char *book = text_of("%s", gesta_id_format(nth(GUEST_BOOK)).text);
    CLEAN(GESTA(site, "status"));
    CLEAN(GESTA(site, "status", "--json"));
    CLEAN(GESTA(site, "read", "Person", ada, "--with-keys"));
    CLEAN(GESTA(site, "read", "Person", book, "--with-keys"));
    CLEAN(GESTA(site, "read", "Task", ada));
    CLEAN(GESTA(site, "tail", "--with-keys"));
    CLEAN(GESTA(site, "export"));
    CLEAN(GESTA(site, "verify"));
    CLEAN(GESTA(site, "recover"));
    CLEAN(GESTA(site, "migrate"));

    CLEAN(admin(site, WORDS("show", ada)));
    CLEAN(admin(site, WORDS("show", ada, "1")));
    CLEAN(admin(site, WORDS("show", book)));
    CLEAN(admin(site, WORDS("verify")));
    CLEAN(admin(site, WORDS("backfill")));
    CLEAN(admin(site, WORDS("rebuild", "lines")));

    CLEAN(GESTA(site, "retry"));
    CLEAN(GESTA(site, "reset", "lines"));
    CLEAN(GESTA(site, "retire", "UniqueName"));
}

/* A restored store must gather no more statistics than the original. */
static void search_restored_copy(struct site *site)
{
    struct db *copy = db_create();
    assert_exit(program_run((struct launch){WORDS("psql", "-qX", "-d", copy->direct_dsn),
                                            .input = dump(site->db)}),
                0);
    db_run(copy, "ANALYZE");
    assert_contains(statistics(copy), "(gesta,subject,id,");
    CLEAN(statistics(copy));
    db_drop(copy);
}

static void nothing_that_is_kept_or_printed_gives_a_forgotten_name_back(void **state)
{
    struct site *site = *state;
    wire(site);
    use_commands(site);
    use_workers(site);
    db_run(site->db, "ANALYZE");

    gesta_id_text ada = gesta_id_format(nth(ADA));
    const char *hex =
        db_text(site->db, "SELECT encode(key, 'hex') FROM gesta.subject WHERE id = '%s'", ada.text);
    assert_false(sodium_hex2bin(key, sizeof key, hex, strlen(hex), NULL, NULL, NULL));
    const char *name_hash = text_of(
        "%s", db_text(site->db, "SELECT hash FROM gesta.set_constraint WHERE aggregate_id = '%s'",
                      ada.text));
    check_the_search(site);
    search_restored_copy(site);

    /* Even now the name is nowhere in plain text, so dead rows and the WAL will not have it. */
    assert_false(has_name(dump(site->db)));

    assert_string_equal(run_with(site, (gesta_call){.token = "forget"}, TASK(FORGET, ADA)), "Ok");
    gesta_value late = GESTA_VALUE(task, PORTRAY, nth(50), nth(ADA), NAME);
    assert_string_equal(run_with(site, (gesta_call){.token = "late"}, late), "Ok");

    CLEAN(dump(site->db));
    CLEAN(statistics(site->db));
    assert_null(strstr(dump(site->db), name_hash));
    assert_null(strstr(statistics(site->db), name_hash));
    assert_contains(admin(site, WORDS("show", gesta_id_format(nth(BOB)).text)), "Babbage");
    search_commands(site);
    gesta_store_close(people_abroad);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BARE_TEST(nothing_that_is_kept_or_printed_gives_a_forgotten_name_back),
    };
    return RUN_PLAIN_SITE_TESTS(tests);
}
