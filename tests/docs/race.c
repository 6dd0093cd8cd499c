#include "tests/docs/race.h"

#include "domain/type/value.h"
#include "tests/support/threads.h"

static struct race the_race;
static gesta_value last_state;

static int start(void **state)
{
    the_race.db = db_create();
    *state = &the_race;
    return 0;
}

static int finish(UNUSED void **state)
{
    db_drop(the_race.db);
    gesta_domain_free(the_race.domain);
    gesta_value_free(last_state);
    return 0;
}

int race_tests(void (*wire)(gesta_domain *domain), const struct CMUnitTest *tests, size_t count)
{
    the_race.domain = gesta_domain_new(NULL);
    wire(the_race.domain);
    return _cmocka_run_group_tests("recipe", tests, count, start, finish);
}

int race_setup(void **state)
{
    struct race *race = *state;
    gesta_options options = {.dsn = race->db->dsn, .schema = "gesta"};
    gesta_error error;
    for (size_t i = 0; i < RACE_STORES; i++)
        assert_status(gesta_store_open(race->domain, &options, &race->stores[i], &error), GESTA_OK,
                      error);
    return 0;
}

static void forget_results(struct race *race)
{
    while (race->ran)
        gesta_value_free(race->results[--race->ran].reply);
}

int race_teardown(void **state)
{
    struct race *race = *state;
    forget_results(race);
    for (size_t i = 0; i < RACE_STORES; i++)
        gesta_store_close(race->stores[i]);
    db_run(race->db, "DROP SCHEMA gesta CASCADE");
    return 0;
}

size_t race_add(struct race *race, gesta_value command)
{
    gesta_error error;
    assert_true(race->added < RACE_MOST_COMMANDS);
    assert_status(value_clone(command, true, &race->commands[race->added], &error), GESTA_OK,
                  error);
    return race->added++;
}

static void run_share(void *context, size_t thread)
{
    struct race *race = context;
    gesta_store *store = race->stores[thread % RACE_STORES];
    gesta_value commands[RACE_MOST_COMMANDS / RACE_THREADS + 1] = {0};
    gesta_result results[COUNT(commands)];
    size_t count = 0;
    for (size_t place = thread; place < race->added; place += RACE_THREADS)
        commands[count++] = race->commands[place];
    if (thread % 2)
        (void)!gesta_execute_batch(store, commands, count, NULL, results);
    for (size_t i = 0; i < count; i++) {
        if (thread % 2 == 0)
            (void)!gesta_execute(store, commands[i], NULL, &results[i].reply, &results[i].error);
        race->results[thread + i * RACE_THREADS] = results[i];
    }
}

void race_run(struct race *race)
{
    forget_results(race);
    in_threads(RACE_THREADS, run_share, race);
    race->ran = race->added;
    while (race->added)
        gesta_value_free(race->commands[--race->added]);
}

const char *race_outcome(const struct race *race, size_t place)
{
    return gesta_error_name(&race->results[place].error);
}

size_t race_tally(const struct race *race, const char *outcome)
{
    size_t count = 0;
    for (size_t i = 0; i < race->ran; i++)
        count += strcmp(race_outcome(race, i), outcome) == 0;
    return count;
}

const char *alone(struct race *race, gesta_value command)
{
    gesta_error error;
    return gesta_execute(race->stores[0], command, NULL, NULL, &error) ? gesta_error_name(&error)
                                                                       : "Ok";
}

const void *state_of(struct race *race, const gesta_type *type, gesta_id id)
{
    gesta_error error;
    gesta_value_free(last_state);
    assert_status(
        gesta_query_state(race->stores[1], type, id, NULL, NULL, &last_state, NULL, &error),
        GESTA_OK, error);
    return last_state.data;
}

gesta_id holder_of(struct race *race, gesta_value key)
{
    gesta_ref owner;
    gesta_error error;
    gesta_status status = gesta_query_owner(race->stores[1], key, NULL, &owner, &error);
    if (status != GESTA_NOT_FOUND)
        assert_status(status, GESTA_OK, error);
    return owner.id;
}

int64_t events_of_type(struct race *race, const gesta_type *event)
{
    return db_number(race->db, "SELECT count(*) FROM gesta.event WHERE type = '%s'", event->name);
}

gesta_id id_of(size_t n)
{
    gesta_id id = {{0xff}};
    memcpy(id.bytes + sizeof id.bytes - sizeof n, &n, sizeof n);
    return id;
}
