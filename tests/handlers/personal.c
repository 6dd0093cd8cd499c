/* Personal data: sealed wherever it is stored, and gone from everywhere once it is forgotten. */
#include "tests/support/program.h"
#include "tests/support/works.h"

#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

struct person {
    const char *name;
};
struct mention { /* an event of any Person, a command, a reply and a saga's data */
    gesta_id who;
    const char *name;
};
struct crowd {
    const struct mention *all;
    size_t count;
};
struct unique_name {
    const char *name;
};
static GESTA_TYPE(person, "Person", GESTA_FIELD(person, name));
static const gesta_type christened_type = {
    "Christened", sizeof(struct person),
    (const gesta_field[]){GESTA_FIELD(person, name, .personal = true)}, 1};
static GESTA_TYPE(mention, "Mention", GESTA_FIELD(mention, who),
                  GESTA_FIELD(mention, name, .personal = true, .subject = "who"));
static GESTA_TYPE(crowd, "Crowd", GESTA_LIST(crowd, all, count, .of = &mention_type));
static GESTA_TYPE(unique_name, "UniqueName", GESTA_KEY(unique_name, name, GESTA_FOLDED));
static GESTA_EMPTY_TYPE(died, "Died");
static const gesta_reason name_taken = {"NameTaken", NULL};

static void apply(void *state, gesta_value event, UNUSED gesta_arena *arena)
{
    const struct crowd *crowd = GESTA_AS(event, crowd);
    if (event.type != &died_type)
        ((struct person *)state)->name =
            crowd ? crowd->all[crowd->count - 1].name : ((const struct person *)event.data)->name;
}

static void forget_meanwhile(void);
static gesta_store *_Atomic meddler; /* forgets person 1, once, while a handler runs */

static gesta_status claim(gesta_sets *sets, const gesta_event *event)
{
    forget_meanwhile();
    return gesta_set_update(sets,
                            GESTA_VALUE(unique_name, ((const struct person *)event->state)->name));
}

static char heard[256]; /* by workers */

static void hear(const char *name)
{
    size_t used = strlen(heard);
    (void)snprintf(heard + used, sizeof heard - used, "%s;", gesta_is_erased(name) ? "-" : name);
}

static gesta_status echo(gesta_unit *unit, gesta_value command)
{
    return gesta_reply(unit, command);
}

/* Records what it was given in aggregate 9. */
static gesta_status note_step(gesta_unit *unit, const gesta_instance *instance)
{
    return gesta_emit(unit, gesta_get(unit, &person_type, nth(9)),
                      GESTA_VALUE(crowd, instance->data.data, 1));
}

static const gesta_step steps[] = {{"note", .run = note_step}};
static const gesta_saga saga = {&mention_type, steps, 1};
static atomic_bool refuses;

static gesta_status take_note(gesta_unit *unit, const gesta_event *event)
{
    if (refuses && event->version == 2)
        return gesta_refuse_with(unit, &name_taken, "no %s",
                                 GESTA_AS(event->body, crowd)->all->name);
    hear(event->body.type == &gesta_forgotten_type ? "forgotten"
                                                   : ((const struct person *)event->state)->name);
    return GESTA_OK;
}

static gesta_domain *wire(struct site *site)
{
    gesta_domain *domain = works_domain(site);
    gesta_aggregate(domain, &person_type, apply,
                    GESTA_TYPES(&christened_type, &crowd_type, &died_type));
    gesta_final_event(domain, &person_type, &died_type);
    gesta_constraint(domain, &person_type, &unique_name_type, &name_taken);
    gesta_on_event(domain, &person_type, &christened_type, claim);
    gesta_on_command(domain, &mention_type, echo);
    gesta_reply_type(domain, &mention_type);
    gesta_declare_saga(domain, &saga);
    gesta_subscribe(domain, &(gesta_subscription){.name = "names",
                                                  .listener = take_note,
                                                  .aggregates = GESTA_TYPES(&person_type),
                                                  .needs_state = true,
                                                  .parks = true,
                                                  .attempts = 1});
    *heard = '\0';
    refuses = false;
    return domain;
}

static int setup(void **state)
{
    wire(*state);
    return site_setup(state);
}

struct deed {
    enum {
        CREATE,
        RENAME_TO,
        MENTION,
        READ,
        FORGET,
        KILL
    } what;
    uint64_t person, other;
    const char *name;
};

static gesta_status act(gesta_unit *unit, void *argument)
{
    const struct deed *deed = argument;
    if (deed->what == FORGET)
        return gesta_forget(unit, nth(deed->person));
    const struct person *person =
        (deed->what == CREATE ? gesta_create : gesta_get)(unit, &person_type, nth(deed->person));
    if (deed->what == READ)
        return gesta_reply(unit, (gesta_value){&person_type, person});
    if (deed->what == MENTION)
        return gesta_emit(unit, person,
                          GESTA_VALUE(crowd, &(struct mention){nth(deed->other), deed->name}, 1));
    return gesta_emit(unit, person,
                      deed->what == KILL
                          ? GESTA_EMPTY(died)
                          : (gesta_value){&christened_type, &(struct person){deed->name}});
}
#define DO(...) SCRIPT(act, (&(struct deed){.what = __VA_ARGS__}))

static void forget_meanwhile(void)
{
    gesta_store *store = atomic_exchange(&meddler, NULL);
    if (store)
        run_on(store, DO(FORGET, 1));
}

/* By a command, a query and a unit alike. */
static void assert_name(gesta_store *store, uint64_t person, const char *name, int first)
{
    for (int way = first; way < first + 3; way++) {
        gesta_value state = {0};
        gesta_unit *unit = NULL;
        gesta_error error;
        gesta_status status = way % 3 == 0
                                  ? gesta_execute(store, DO(READ, person), NULL, &state, &error)
                              : way % 3 == 1 ? gesta_query_state(store, &person_type, nth(person),
                                                                 NULL, NULL, &state, NULL, &error)
                                             : gesta_unit_open(store, NULL, &unit, &error);
        assert_status(status, GESTA_OK, error);
        const struct person *found =
            unit ? gesta_load(unit, &person_type, nth(person)) : state.data;
        assert_string_equal(found ? found->name : "no state", name);
        gesta_unit_close(unit);
        gesta_value_free(state);
    }
}

static void assert_nowhere(struct site *site, const char *name)
{
    assert_null(strstr(assert_exit(RUN("pg_dump", "-d", site->db->direct_dsn), 0)->out, name));
}

static void no_cache_brings_back_what_another_process_has_forgotten(void **state)
{
    struct site *site = *state;
    gesta_store *other = site_open(site, (gesta_options){0});
    for (int way = 0; way < 3; way++) {
        uint64_t ada = 10 + (uint64_t)way;
        assert_runs(site, DO(CREATE, ada, .name = "Augusta"));
        assert_runs(site, DO(RENAME_TO, ada, .name = "Lovelace"));
        assert_outcome(site, DO(CREATE, 2, .name = "LOVELACE"), "NameTaken");
        assert_runs(site, DO(MENTION, 3, ada, "Countess"));
        assert_name(other, ada, "Lovelace", 0);
        assert_name(other, 3, "Countess", 0);
        assert_runs(site, DO(FORGET, ada));
        assert_name(other, 3, GESTA_ERASED, way);
        assert_name(other, ada, GESTA_ERASED, way);
        assert_name(site->store, ada, GESTA_ERASED, way);
        assert_name(site->store, 3, GESTA_ERASED, way);
        assert_string_equal(run_on(other, DO(RENAME_TO, ada, .name = "Back")), "SubjectForgotten");
        assert_string_equal(run_on(other, DO(MENTION, 3, ada, "Back")), "SubjectForgotten");
        assert_string_equal(run_on(other, DO(RENAME_TO, ada, .name = GESTA_ERASED)), "Ok");
        assert_int_equal(db_number(site->db, "SELECT count(*) FROM gesta.set_constraint"), 0);
    }
    assert_nowhere(site, "Lovelace");
    assert_nowhere(site, "Countess");
    gesta_store_close(other);
}

static void a_batch_reads_nothing_past_its_own_erasure_and_others_stay_whole(void **state)
{
    struct site *site = *state;
    const gesta_value commands[] = {DO(CREATE, 1, .name = "ada"),
                                    DO(RENAME_TO, 1, .name = "eve"),
                                    DO(CREATE, 2, .name = "bob"),
                                    DO(MENTION, 3, 1, "eve"),
                                    DO(READ, 3),
                                    DO(FORGET, 1),
                                    DO(READ, 3),
                                    DO(READ, 1),
                                    DO(READ, 2),
                                    DO(CREATE, 4, .name = "eve")};
    const char *const names[COUNT(commands)] = {
        [4] = "eve", [6] = GESTA_ERASED, GESTA_ERASED, "bob"};
    gesta_result results[COUNT(commands)];
    assert_int_equal(gesta_execute_batch(site->store, commands, COUNT(commands), NULL, results), 0);
    for (size_t i = 0; i < COUNT(commands); i++) {
        if (names[i])
            assert_string_equal(GESTA_AS(results[i].reply, person)->name, names[i]);
        gesta_value_free(results[i].reply);
    }
}

static void a_long_history_leaves_no_snapshot_and_the_deleted_can_be_forgotten(void **state)
{
    struct site *site = *state;
    gesta_unit *unit = site_unit(site);
    for (int i = 0; i < 1200; i++)
        act(unit, &(struct deed){RENAME_TO, 1, .name = "Lovelace"});
    assert_string_equal(site_flush(site, unit), "Ok");
    gesta_store_close(site->store);
    site->store = site_open(site, (gesta_options){0});
    assert_runs(site, DO(KILL, 1));
    assert_runs(site, DO(FORGET, 1));
    assert_runs(site, DO(FORGET, 1));
    assert_outcome(site, DO(RENAME_TO, 1, .name = GESTA_ERASED), "NotFound");
    gesta_value past;
    assert_false(gesta_query_state(site->store, &person_type, nth(1),
                                   &(gesta_as_of){.version = 1100}, NULL, &past, NULL, NULL));
    assert_true(gesta_is_erased(GESTA_AS(past, person)->name));
    gesta_value_free(past);
    assert_string_equal(row_counts(site), "1203 0 0");
    assert_int_equal(db_number(site->db, "SELECT count(*) FROM gesta.snapshot"), 0);
    assert_runs(site, DO(FORGET, 2));
    assert_outcome(site, DO(CREATE, 2, .name = "late"), "SubjectForgotten");
}

static void tokens_sent_commands_and_sagas_keep_nothing_readable(void **state)
{
    struct site *site = *state;
    gesta_id sent[2];
    for (uint64_t who = 1; who <= 2; who++) {
        gesta_value mention = GESTA_VALUE(mention, nth(who), "Lovelace");
        assert_string_equal(run_with(site, (gesta_call){.token = who == 1 ? "a" : "b"}, mention),
                            "Ok");
        gesta_unit *unit = site_unit(site);
        gesta_send(unit, mention, NULL, &sent[who - 1]);
        gesta_saga_start(unit, &saga, nth(who), mention);
        assert_string_equal(site_flush(site, unit), "Ok");
    }
    assert_nowhere(site, "Lovelace");
    assert_runs(site, DO(FORGET, 1));
    gesta_worker *worker = works_start(site, (gesta_worker_options){0});
    for (uint64_t who = 1; who <= 2; who++) {
        const char *expected = who == 1 ? GESTA_ERASED : "Lovelace";
        gesta_value reply;
        assert_false(gesta_execute(site->store, GESTA_VALUE(mention, nth(who), "Lovelace"),
                                   &(gesta_call){.token = who == 1 ? "a" : "b"}, &reply, NULL));
        assert_string_equal(GESTA_AS(reply, mention)->name, expected);
        gesta_value_free(reply);
        gesta_outcome outcome;
        assert_status(gesta_await(site->store, sent[who - 1], NULL, &outcome, &site->error),
                      GESTA_OK, site->error);
        assert_string_equal(GESTA_AS(outcome.reply, mention)->name, expected);
        gesta_value_free(outcome.reply);
    }
    db_await(site->db, "SELECT count(*) = 2 FROM gesta.event WHERE type = 'SagaEnded'");
    assert_catches_up(site, "names");
    gesta_worker_stop(worker);
    assert_contains(heard, "-;");
    assert_contains(heard, "Lovelace;");
    assert_nowhere(site, "Lovelace");
    assert_int_equal(db_number(site->db, "SELECT count(*) FROM gesta.event WHERE type = "
                                         "'SagaStarted' AND subjects = ARRAY[aggregate_id]"),
                     2);
}

static gesta_status claim_last(gesta_sets *sets, const gesta_event *event)
{
    return gesta_set_update(sets,
                            GESTA_VALUE(unique_name, GESTA_AS(event->body, crowd)->all->name));
}

static void what_lives_on_is_still_held_to_its_constraints(void **state)
{
    struct site *site = *state;
    gesta_on_event(wire(site), &person_type, &crowd_type, claim_last);
    site->store = site_open(site, (gesta_options){0});
    assert_runs(site, DO(CREATE, 1, .name = "ada"));
    assert_runs(site, DO(CREATE, 2, .name = "bob"));
    assert_runs(site, DO(FORGET, 1));
    assert_outcome(site, DO(MENTION, 1, 7, "bob"), "NameTaken");
    assert_runs(site, DO(MENTION, 1, 7, "cy"));
    assert_outcome(site, DO(CREATE, 3, .name = "cy"), "NameTaken");
    assert_outcome(site, JOIN(1, GESTA_ERASED), "Invalid");
    gesta_unit *unit = site_unit(site);
    gesta_forget(unit, nth(2));
    assert_int_equal(act(unit, &(struct deed){MENTION, 2, 7, "di"}), GESTA_MISUSE);
    gesta_unit_close(unit);
}

static void a_parked_event_is_replayed_erased(void **state)
{
    struct site *site = *state;
    gesta_worker *worker = works_start(site, (gesta_worker_options){0});
    refuses = true;
    assert_runs(site, DO(CREATE, 1, .name = "ada"));
    assert_catches_up(site, "names");
    assert_runs(site, DO(MENTION, 1, 1, "Lovelace"));
    assert_catches_up(site, "names");
    gesta_worker_stop(worker);
    assert_contains(status_at(site, "parked_events,0,error"), "no Lovelace");
    assert_runs(site, DO(FORGET, 1));
    assert_nowhere(site, "Lovelace");
    refuses = false;
    worker = works_start(site, (gesta_worker_options){0});
    assert_false(gesta_retry(site->store, NULL, NULL, NULL, NULL));
    db_await(site->db, "SELECT count(*) = 0 FROM gesta.parked_event");
    assert_catches_up(site, "names");
    gesta_worker_stop(worker);
    assert_string_equal(heard, "ada;-;forgotten;");
}

static void an_erasure_that_was_rolled_back_does_not_hide_the_next(void **state)
{
    struct site *site = *state;
    PGconn *connection = db_connect(site->db);
    db_run_on(connection, "BEGIN");
    gesta_call call = {.transaction = connection};
    assert_string_equal(run_with(site, call, DO(FORGET, 2)), "Ok");
    assert_string_equal(run_with(site, call, DO(READ, 3)), "Ok");
    db_run_on(connection, "ROLLBACK");
    PQfinish(connection);
    assert_runs(site, DO(CREATE, 1, .name = "ada"));
    gesta_store *other = site_open(site, (gesta_options){0});
    assert_string_equal(run_on(other, DO(FORGET, 1)), "Ok");
    gesta_store_close(other);
    assert_name(site->store, 1, GESTA_ERASED, 0);
}

static void an_unfinished_erasure_keeps_no_worker_from_its_heartbeat(void **state)
{
    struct site *site = *state;
    assert_runs(site, DO(CREATE, 1, .name = "ada"));
    PGconn *connection = db_connect(site->db);
    db_run_on(connection, "BEGIN");
    assert_string_equal(run_with(site, (gesta_call){.transaction = connection}, DO(FORGET, 2)),
                        "Ok");
    gesta_worker *worker = NULL;
    gesta_status status = gesta_worker_start(site->store, NULL, &worker, &site->error);
    if (!status)
        status = gesta_subscription_wait(site->store, "names", &(gesta_call){.timeout_ms = 10000},
                                         &site->error);
    PQfinish(connection);
    gesta_worker_stop(worker);
    assert_status(status, GESTA_OK, site->error);
}

/* As with a restored backup, or a promoted standby that lagged. */
static void an_erasure_that_the_server_lost_does_not_hide_the_next(void **state)
{
    struct site *site = *state;
    assert_runs(site, DO(CREATE, 1, .name = "ada"));
    assert_runs(site, DO(FORGET, 2));
    assert_name(site->store, 1, "ada", 0);
    db_run(site->db, "DELETE FROM gesta.subject WHERE id = '%s'", gesta_id_format(nth(2)).text);
    db_run(site->db, "DELETE FROM gesta.event WHERE aggregate_type = 'gesta:Subject'");
    gesta_store *other = site_open(site, (gesta_options){0});
    assert_string_equal(run_on(other, DO(FORGET, 1)), "Ok");
    gesta_store_close(other);
    assert_name(site->store, 1, GESTA_ERASED, 0);
}

static gesta_store *eraser;

/* Takes so long over the first event that the rest of its page comes in another batch. */
static gesta_status dawdle(UNUSED gesta_unit *unit, const gesta_event *event)
{
    if (gesta_id_equal(event->aggregate_id, nth(2))) {
        run_on(eraser, DO(FORGET, 1));
        usleep(300000);
    }
    if (event->body.type == &gesta_forgotten_type)
        hear(((const struct person *)event->state)->name);
    return GESTA_OK;
}

static void a_page_that_was_read_before_an_erasure_leaves_no_state_behind(void **state)
{
    struct site *site = *state;
    gesta_domain *domain = works_domain(site);
    gesta_aggregate(domain, &person_type, apply, GESTA_TYPES(&christened_type));
    gesta_subscribe(domain,
                    &(gesta_subscription){.name = "slow", .listener = dawdle, .needs_state = true});
    *heard = '\0';
    site->store = site_open(site, (gesta_options){0});
    eraser = site_open(site, (gesta_options){0});
    assert_runs(site, DO(CREATE, 2, .name = "bob"));
    assert_runs(site, DO(CREATE, 1, .name = "ada"));
    gesta_worker *worker = works_start(site, (gesta_worker_options){0});
    assert_catches_up(site, "slow");
    assert_catches_up(site, "slow"); /* with the erasure too */
    gesta_worker_stop(worker);
    gesta_store_close(eraser);
    assert_string_equal(heard, "-;");
}

static void a_set_that_waits_to_be_enforced_lets_the_key_go_too(void **state)
{
    struct site *site = *state;
    assert_runs(site, DO(CREATE, 1, .name = "ada"));
    assert_runs(site, DO(CREATE, 2, .name = "bob"));
    struct site next = {.db = site->db};
    gesta_revision(wire(&next), &unique_name_type, 1);
    assert_false(gesta_backfill(next.domain, &(gesta_options){.dsn = site->db->dsn}, NULL, NULL,
                                NULL, NULL));
    gesta_domain_free(next.domain);
    assert_string_equal(row_counts(site), "2 4 0");
    assert_runs(site, DO(FORGET, 1));
    assert_string_equal(row_counts(site), "4 2 0");
}

static void an_erasure_in_the_midst_of_a_replay_is_no_fault_to_verify(void **state)
{
    struct site *site = *state;
    skip_on_citus(site);
    gesta_unit *unit = site_unit(site);
    for (int i = 0; i < 1200; i++)
        act(unit, &(struct deed){RENAME_TO, 1, .name = "Lovelace"});
    assert_string_equal(site_flush(site, unit), "Ok");
    FILE *out = fopen("/dev/null", "we");
    meddler = site->store;
    assert_int_equal(gesta_admin(site->domain, &(gesta_options){.dsn = site->db->dsn}, 1,
                                 (char *[]){"verify"}, out, stderr),
                     0);
    (void)fclose(out);
    assert_string_equal(row_counts(site), "1202 0 0");
}

static gesta_status count_and_forget(gesta_unit *unit, void *argument)
{
    struct deed *deed = argument;
    deed->other++;
    return act(unit, deed);
}

static void a_batch_of_erasures_does_not_rerun_them_all_after_each(void **state)
{
    enum {
        PEOPLE = 120
    };
    struct site *site = *state;
    struct deed deeds[PEOPLE];
    struct script_call calls[PEOPLE];
    struct script scripts[PEOPLE];
    gesta_value commands[PEOPLE];
    gesta_result results[PEOPLE];
    for (size_t i = 0; i < PEOPLE; i++) {
        assert_runs(site, DO(CREATE, i + 1, .name = text_of("p%zu", i)));
        deeds[i] = (struct deed){FORGET, .person = i + 1};
        calls[i] = (struct script_call){count_and_forget, &deeds[i]};
        scripts[i] = (struct script){{&calls[i], sizeof *calls}};
        commands[i] = (gesta_value){&script_type, &scripts[i]};
    }
    assert_int_equal(gesta_execute_batch(site->store, commands, PEOPLE, NULL, results), 0);
    uint64_t runs = 0;
    for (size_t i = 0; i < PEOPLE; i++)
        runs += deeds[i].other;
    assert_in_range(runs, PEOPLE, 20 * PEOPLE);
    assert_string_equal(row_counts(site), "360 0 0");
}

static gesta_status never(UNUSED gesta_unit *unit, UNUSED const gesta_event *event,
                          UNUSED gesta_ref holder)
{
    return GESTA_FAILED;
}

static void an_eventual_set_lets_the_key_go_too(void **state)
{
    struct site *site = *state;
    gesta_eventually(wire(site), &unique_name_type, never);
    gesta_worker *worker = works_start(site, (gesta_worker_options){0});
    assert_runs(site, DO(CREATE, 1, .name = "ada"));
    assert_catches_up(site, "set:UniqueName");
    assert_string_equal(row_counts(site), "1 1 0");
    assert_runs(site, DO(FORGET, 1));
    assert_catches_up(site, "set:UniqueName");
    assert_string_equal(row_counts(site), "3 0 0");
    gesta_worker_stop(worker);
}

enum {
    RACES = 20,
    RACERS = 4
};

static void write_first(void *context, size_t number)
{
    gesta_store **stores = context;
    for (uint64_t who = 1; who <= RACES; who++)
        run_on(stores[number % 2], number ? DO(MENTION, 100 * number + who, who, "seen")
                                          : DO(CREATE, who, .name = text_of("p%d", (int)who)));
}

static void racing_first_writes_share_one_key(void **state)
{
    struct site *site = *state;
    gesta_store *stores[] = {site->store, site_open(site, (gesta_options){0})};
    in_threads(RACERS, write_first, stores);
    gesta_store_close(stores[1]);
    gesta_store *cold = site_open(site, (gesta_options){.no_cache = true});
    for (uint64_t who = 1; who <= RACES; who++)
        for (uint64_t number = 0; number < RACERS; number++)
            assert_name(cold, 100 * number + who, number ? "seen" : text_of("p%d", (int)who), 0);
    assert_int_equal(db_number(site->db, "SELECT count(*) FROM gesta.subject"), RACES);
    gesta_store_close(cold);
}

static void a_wrong_secret_is_no_erasure_and_a_new_one_keeps_the_data(void **state)
{
    struct site *site = *state;
    gesta_bytes secret = {"0123456789abcdef", 16};
    gesta_call token = {.token = "t"};
    assert_runs(site, DO(CREATE, 1, .name = "ada"));
    assert_runs(site, DO(CREATE, 2, .name = "bob"));
    assert_runs(site, DO(FORGET, 2));
    assert_string_equal(run_with(site, token, PAY(0, 1, 1)), "Ok");
    gesta_store *renewed =
        site_open(site, (gesta_options){.secret = secret, .previous_secret = &(gesta_bytes){0}});
    assert_false(gesta_execute(renewed, PAY(0, 1, 1), &token, NULL, NULL));
    assert_int_equal(balance_of(renewed, 1), 1);
    gesta_store_close(renewed);
    renewed = site_open(site, (gesta_options){.secret = secret});
    assert_name(renewed, 1, "ada", 0);
    assert_name(renewed, 2, GESTA_ERASED, 0);
    assert_string_equal(run_on(renewed, DO(CREATE, 3, .name = "ADA")), "NameTaken");
    gesta_store_close(renewed);

    gesta_value past;
    assert_int_equal(gesta_query_state(site->store, &person_type, nth(1),
                                       &(gesta_as_of){.version = 1}, NULL, &past, NULL,
                                       &site->error),
                     GESTA_INCOMPATIBLE);
    assert_contains(site->error.message, "another secret");
    assert_string_equal(
        run_with(site, (gesta_call){.token = "u"}, GESTA_VALUE(mention, nth(7), "cy")),
        "Incompatible");
}

struct wrong {
    int64_t age;
    const char *name;
};

static void mistakes_in_a_table_are_named(UNUSED void **state)
{
    const gesta_field fields[][2] = {
        {GESTA_FIELD(wrong, age, .personal = true), GESTA_FIELD(wrong, name)},
        {GESTA_FIELD(wrong, age), GESTA_FIELD(wrong, name, .personal = true, .subject = "age")},
        {GESTA_FIELD(wrong, age), GESTA_FIELD(wrong, name, .subject = "age")}};
    const char *const messages[] = {"only a text", "gesta_id", "add .personal"};
    for (size_t i = 0; i < COUNT(fields); i++) {
        char *json = NULL;
        gesta_error error;
        gesta_type type = {"Wrong", sizeof(struct wrong), fields[i], 2};
        assert_int_equal(
            gesta_value_to_json((gesta_value){&type, &(struct wrong){1, ""}}, &json, &error),
            GESTA_MISUSE);
        assert_contains(error.message, messages[i]);
    }
}

#define PERSONAL_TEST(name) cmocka_unit_test_setup_teardown(name, setup, site_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        PERSONAL_TEST(no_cache_brings_back_what_another_process_has_forgotten),
        PERSONAL_TEST(a_batch_reads_nothing_past_its_own_erasure_and_others_stay_whole),
        PERSONAL_TEST(a_long_history_leaves_no_snapshot_and_the_deleted_can_be_forgotten),
        PERSONAL_TEST(tokens_sent_commands_and_sagas_keep_nothing_readable),
        BARE_TEST(what_lives_on_is_still_held_to_its_constraints),
        PERSONAL_TEST(a_parked_event_is_replayed_erased),
        PERSONAL_TEST(an_erasure_that_was_rolled_back_does_not_hide_the_next),
        PERSONAL_TEST(an_unfinished_erasure_keeps_no_worker_from_its_heartbeat),
        PERSONAL_TEST(an_erasure_that_the_server_lost_does_not_hide_the_next),
        BARE_TEST(a_page_that_was_read_before_an_erasure_leaves_no_state_behind),
        PERSONAL_TEST(a_set_that_waits_to_be_enforced_lets_the_key_go_too),
        PERSONAL_TEST(an_erasure_in_the_midst_of_a_replay_is_no_fault_to_verify),
        PERSONAL_TEST(a_batch_of_erasures_does_not_rerun_them_all_after_each),
        BARE_TEST(an_eventual_set_lets_the_key_go_too),
        PERSONAL_TEST(racing_first_writes_share_one_key),
        PERSONAL_TEST(a_wrong_secret_is_no_erasure_and_a_new_one_keeps_the_data),
        cmocka_unit_test(mistakes_in_a_table_are_named),
    };
    return RUN_SITE_TESTS(tests);
}
