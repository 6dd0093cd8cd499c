#include "tests/support/crowd.h"

#include "tests/support/program.h"

#include <stdatomic.h>
#include <stdio.h>

GESTA_TYPE(human, "Person", GESTA_FIELD(human, name));
const gesta_type christened_type = {
    "Christened", sizeof(struct human),
    (const gesta_field[]){GESTA_FIELD(human, name, .personal = true)}, 1};
GESTA_TYPE(mention, "Mention", GESTA_FIELD(mention, who),
           GESTA_FIELD(mention, name, .personal = true, .subject = "who"));
GESTA_TYPE(crowd, "Crowd", GESTA_LIST(crowd, all, count, .of = &mention_type));
GESTA_TYPE(unique_name, "UniqueName", GESTA_KEY(unique_name, name, GESTA_FOLDED));
GESTA_EMPTY_TYPE(died, "Died");
GESTA_TYPE(purchase, "Order", GESTA_FIELD(purchase, customer), GESTA_FIELD(purchase, address),
           GESTA_FIELD(purchase, number));
const gesta_type placed_type = {
    "Placed", sizeof(struct purchase),
    (const gesta_field[]){GESTA_FIELD(purchase, customer),
                          GESTA_FIELD(purchase, address, .personal = true, .subject = "customer"),
                          GESTA_FIELD(purchase, number)},
    3};
const gesta_reason name_taken = {"NameTaken", NULL};

gesta_store *_Atomic crowd_meddler;

static void apply(void *state, gesta_value event, UNUSED gesta_arena *arena)
{
    const struct crowd *crowd = GESTA_AS(event, crowd);
    if (event.type != &died_type)
        ((struct human *)state)->name =
            crowd ? crowd->all[crowd->count - 1].name : ((const struct human *)event.data)->name;
}

static void apply_order(void *state, gesta_value event, UNUSED gesta_arena *arena)
{
    struct purchase *order = state;
    const struct purchase *placed = event.data;
    order->customer = placed->customer;
    order->address = placed->address;
    order->number = placed->number;
}

static gesta_status claim(gesta_sets *sets, const gesta_event *event)
{
    gesta_store *meddler = atomic_exchange(&crowd_meddler, NULL);
    if (meddler)
        run_on(meddler, DO(FORGET, 1));
    return gesta_set_update(sets,
                            GESTA_VALUE(unique_name, ((const struct human *)event->state)->name));
}

gesta_domain *crowd_domain(struct fixture *fixture)
{
    gesta_domain *domain = works_domain(fixture);
    gesta_aggregate(domain, &human_type, apply,
                    GESTA_TYPES(&christened_type, &crowd_type, &died_type));
    gesta_final_event(domain, &human_type, &died_type);
    gesta_constraint(domain, &human_type, &unique_name_type, &name_taken);
    gesta_on_event(domain, &human_type, &christened_type, claim);
    gesta_aggregate(domain, &purchase_type, apply_order, GESTA_TYPES(&placed_type));
    return domain;
}

int crowd_setup(void **state)
{
    crowd_domain(*state);
    return fixture_setup(state);
}

gesta_status crowd_act(gesta_unit *unit, void *argument)
{
    const struct deed *deed = argument;
    if (deed->what == FORGET)
        return gesta_forget(unit, nth(deed->person));
    if (deed->what == ORDER)
        return gesta_emit(
            unit, gesta_get(unit, &purchase_type, nth(deed->other)),
            (gesta_value){&placed_type,
                          &(struct purchase){nth(deed->person), deed->name, (int64_t)deed->other}});

    const struct human *person =
        (deed->what == CREATE ? gesta_create : gesta_get)(unit, &human_type, nth(deed->person));
    if (deed->what == READ)
        return gesta_reply(unit, (gesta_value){&human_type, person});
    if (deed->what == MENTION)
        return gesta_emit(unit, person,
                          GESTA_VALUE(crowd, &(struct mention){nth(deed->other), deed->name}, 1));
    return gesta_emit(unit, person,
                      deed->what == KILL
                          ? GESTA_EMPTY(died)
                          : (gesta_value){&christened_type, &(struct human){deed->name}});
}

void assert_name(gesta_store *store, uint64_t person, const char *name, int first)
{
    for (int way = first; way < first + 3; way++) {
        gesta_value state = {0};
        gesta_unit *unit = NULL;
        gesta_error error;
        gesta_status status = way % 3 == 0
                                  ? gesta_execute(store, DO(READ, person), NULL, &state, &error)
                              : way % 3 == 1 ? gesta_query_state(store, &human_type, nth(person),
                                                                 NULL, NULL, &state, NULL, &error)
                                             : gesta_unit_open(store, NULL, &unit, &error);
        assert_status(status, GESTA_OK, error);
        const struct human *found = unit ? gesta_load(unit, &human_type, nth(person)) : state.data;
        assert_string_equal(found ? found->name : "no state", name);
        gesta_unit_close(unit);
        gesta_value_free(state);
    }
}

void assert_nowhere(struct fixture *fixture, const char *text)
{
    assert_null(strstr(assert_exit(RUN("pg_dump", "-d", fixture->db->direct_dsn), 0)->out, text));
}

void assert_keys_agree(struct fixture *fixture)
{
    if (fixture->db->citus)
        return;
    FILE *out = tmpfile();
    int code = gesta_admin(fixture->domain, &(gesta_options){.dsn = fixture->db->dsn}, 1,
                           (char *[]){"verify"}, out, out);
    char findings[2000] = "";
    if (fseek(out, 0, SEEK_SET) == 0)
        findings[fread(findings, 1, sizeof findings - 1, out)] = '\0';
    (void)fclose(out);
    if (code)
        fail_msg("%s", findings);
}
