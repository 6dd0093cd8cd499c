#include "tests/support/people.h"

#include <ctype.h>
#include <stdio.h>

enum {
    PAINTER = 99
};

struct christened {
    gesta_id subject;
    const char *name;
};
struct name_key {
    const char *name;
};

static const char *const deeds[] = {"Christen", "Mention",  "Greet",        "Show",   "Portray",
                                    "Refuse",   "Decline",  "BreakSql",     "Remind", "Unremind",
                                    "Forget",   "GetStuck", "RefuseAbroad", NULL};

GESTA_TYPE(person, "Person", GESTA_FIELD(person, name), GESTA_FIELD(person, greetings));
GESTA_TYPE(task, "Task", GESTA_FIELD(task, deed, .names = deeds), GESTA_FIELD(task, id),
           GESTA_FIELD(task, subject),
           GESTA_OPTIONAL(task, name, .personal = true, .subject = "subject"));
GESTA_TYPE(portrait, "Portrait", GESTA_LIST(portrait, words, word_count),
           GESTA_FIELD(portrait, bytes), GESTA_FIELD(portrait, json), GESTA_FIELD(portrait, length),
           GESTA_FIELD(portrait, painter),
           GESTA_FIELD(portrait, signature, .personal = true, .subject = "painter"));
static GESTA_TYPE(christened, "Christened", GESTA_FIELD(christened, subject),
                  GESTA_FIELD(christened, name, .personal = true, .subject = "subject"));
static GESTA_EMPTY_TYPE(greeted, "Greeted");
static GESTA_TYPE(name_key, "UniqueName", GESTA_KEY(name_key, name, GESTA_FOLDED));

static const gesta_reason name_taken = {"NameTaken", NULL};
static const gesta_reason unwelcome = {"Unwelcome", "not today"};

gesta_store *people_abroad;

static void apply(void *state, gesta_value event, UNUSED gesta_arena *arena)
{
    struct person *person = state;
    const struct christened *christened = GESTA_AS(event, christened);
    if (christened)
        person->name = christened->name;
    else
        person->greetings++;
}

static gesta_status claim_name(gesta_sets *sets, const gesta_event *event)
{
    const struct christened *christened = GESTA_AS(event->body, christened);
    if (!gesta_id_equal(christened->subject, event->aggregate_id))
        return GESTA_OK;
    return gesta_set_update(sets, GESTA_VALUE(name_key, christened->name));
}

static gesta_status refuse(gesta_unit *unit, const char *name)
{
    char capitals[64] = "";
    for (size_t i = 0; name[i] && i < sizeof capitals - 1; i++)
        capitals[i] = (char)toupper((unsigned char)name[i]);
    return gesta_refuse_with(unit, &unwelcome, "no %s", capitals);
}

static gesta_status break_sql(gesta_unit *unit, const char *name)
{
    return gesta_sql(unit, "SELECT $1::text::date", GESTA_VALUE(name_key, name), 1, NULL);
}

static gesta_status portray(gesta_unit *unit, const char *name)
{
    char json[128];
    (void)snprintf(json, sizeof json, "{\"of\":\"%s\"}", name);
    return gesta_reply(unit,
                       GESTA_VALUE(portrait, (const char *[]){name, ""}, 2, {name, strlen(name)},
                                   {json}, (int64_t)strlen(name), nth(PAINTER), "Vermeer"));
}

static gesta_status perform(gesta_unit *unit, gesta_value command)
{
    const struct task *task = command.data;
    const struct person *person = gesta_get(unit, &person_type, task->id);
    const char *name = task->name ? task->name : person->name;
    const int64_t year_ms = 365LL * 24 * 60 * 60 * 1000;

    switch (task->deed) {
    case CHRISTEN:
    case MENTION:
        return gesta_emit(unit, person, GESTA_VALUE(christened, task->subject, name));
    case GREET:
        return gesta_emit(unit, person, GESTA_EMPTY(greeted));
    case SHOW:
        return gesta_reply(unit, (gesta_value){&person_type, person});
    case PORTRAY:
        return portray(unit, name);
    case DECLINE:
        return gesta_refuse(unit, &unwelcome);
    case BREAK_SQL:
        return break_sql(unit, name);
    case REMIND:
        return gesta_send(unit, TASK(GREET, PAINTER),
                          &(gesta_schedule){.after_ms = year_ms, .name = name}, NULL);
    case UNREMIND:
        return gesta_cancel(unit, name);
    case FORGET:
        gesta_forget(unit, task->subject);
        return gesta_reply(unit, (gesta_value){&person_type, person});
    default:
        return refuse(unit, name);
    }
}

static gesta_status undo(gesta_unit *unit, const gesta_instance *saga)
{
    const struct task *task = saga->data.data;
    return task->deed == GET_STUCK ? break_sql(unit, task->name) : GESTA_OK;
}

static gesta_status step_at_home(gesta_unit *unit, const gesta_instance *saga)
{
    const struct task *task = saga->data.data;
    return task->deed == REFUSE_ABROAD ? GESTA_OK : perform(unit, saga->data);
}

static gesta_status step_abroad(gesta_unit *unit, const gesta_instance *saga)
{
    const struct task *task = saga->data.data;
    return task->deed == REFUSE_ABROAD ? perform(unit, saga->data) : GESTA_OK;
}

static const gesta_step steps[] = {
    {.name = "begin", .compensate = undo, .attempts = 1},
    {.name = "home", .run = step_at_home, .attempts = 2, .retry_ms = 1},
    {.name = "abroad", .run = step_abroad, .store = &people_abroad}};
const gesta_saga people_saga = {&task_type, steps, COUNT(steps)};

static gesta_status break_on_name(gesta_unit *unit, const gesta_event *event)
{
    const struct christened *christened = GESTA_AS(event->body, christened);
    return christened ? break_sql(unit, christened->name) : GESTA_OK;
}

static gesta_status refuse_greeting(gesta_unit *unit, const gesta_event *event)
{
    const struct person *person = event->state;
    return event->body.type == &greeted_type ? refuse(unit, person->name) : GESTA_OK;
}

gesta_domain *people_wire(struct fixture *fixture)
{
    gesta_domain *domain = works_domain(fixture);
    gesta_aggregate(domain, &person_type, apply, GESTA_TYPES(&christened_type, &greeted_type));
    gesta_constraint(domain, &person_type, &name_key_type, &name_taken);
    gesta_on_event(domain, &person_type, &christened_type, claim_name);
    gesta_on_command(domain, &task_type, perform);
    gesta_reply_type(domain, &person_type);
    gesta_reply_type(domain, &portrait_type);
    gesta_declare_saga(domain, &people_saga);

    gesta_subscribe(domain, &(gesta_subscription){.name = "stops",
                                                  .listener = break_on_name,
                                                  .aggregates = GESTA_TYPES(&person_type),
                                                  .attempts = 1});
    gesta_subscribe(domain, &(gesta_subscription){.name = "parks",
                                                  .listener = refuse_greeting,
                                                  .aggregates = GESTA_TYPES(&person_type),
                                                  .needs_state = true,
                                                  .parks = true,
                                                  .attempts = 1});
    return domain;
}

gesta_id people_send(struct fixture *fixture, gesta_value task)
{
    gesta_id id;
    gesta_unit *unit = fixture_unit(fixture);
    gesta_send(unit, task, NULL, &id);
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
    return id;
}

void people_start(struct fixture *fixture, uint64_t saga, gesta_value task)
{
    gesta_unit *unit = fixture_unit(fixture);
    gesta_saga_start(unit, &people_saga, nth(saga), task);
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
}
