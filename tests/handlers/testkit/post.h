/* A post office: the domain on which the test kit is held to the store. It has a little of
 * everything, and one command, Act, which does whatever its deed says. */
#ifndef TESTS_HANDLERS_TESTKIT_POST_H
#define TESTS_HANDLERS_TESTKIT_POST_H

#include "tests/support/fixture.h"

#include <stdio.h>

struct person {
    const char *name, *login, *nick, *town;
};
struct enrolled { /* what Registered used to be */
    const char *first, *last;
};
struct text {
    const char *text;
};
struct shipped {
    gesta_id customer;
    const char *address;
};
struct weighed {
    int64_t grams;
};
struct parcel {
    char *address;
    int64_t *weights;
    size_t weight_count;
};

static GESTA_TYPE(person, "Person", GESTA_FIELD(person, name), GESTA_OPTIONAL(person, login),
                  GESTA_OPTIONAL(person, nick), GESTA_OPTIONAL(person, town));
static GESTA_TYPE(enrolled, "Enrolled", GESTA_FIELD(enrolled, first), GESTA_FIELD(enrolled, last));
static GESTA_TYPE(shipped, "Shipped", GESTA_FIELD(shipped, customer),
                  GESTA_FIELD(shipped, address, .personal = true, .subject = "customer"));
static GESTA_TYPE(weighed, "Weighed", GESTA_FIELD(weighed, grams));
static GESTA_TYPE(parcel, "Parcel", GESTA_FIELD(parcel, address),
                  GESTA_LIST(parcel, weights, weight_count));
GESTA_STRUCT(label, "Label", (char *, text));
static GESTA_EMPTY_TYPE(removed, "Removed");
static GESTA_EMPTY_TYPE(diary, "Diary");

#define TEXT_TYPE(tag, name, ...)                                    \
    static const gesta_type tag##_type = {name, sizeof(struct text), \
                                          (const gesta_field[]){__VA_ARGS__}, 1}
#define TEXT(tag, words) ((gesta_value){&tag##_type, &(const struct text){words}})

TEXT_TYPE(registered, "Registered", GESTA_FIELD(text, text, .personal = true));
TEXT_TYPE(logged_in, "LoggedIn", GESTA_FIELD(text, text));
TEXT_TYPE(nicknamed, "Nicknamed", GESTA_OPTIONAL(text, text));
TEXT_TYPE(settled, "Settled", GESTA_FIELD(text, text, .was = "place"));
TEXT_TYPE(noted, "Noted", GESTA_FIELD(text, text));
TEXT_TYPE(login_key, "Login", GESTA_KEY(text, text, GESTA_FOLDED));
TEXT_TYPE(name_key, "Name", GESTA_KEY(text, text, GESTA_EXACT));
TEXT_TYPE(nick_key, "Nick", GESTA_KEY(text, text, GESTA_FOLDED));
TEXT_TYPE(town_key, "Town", GESTA_KEY(text, text, GESTA_EXACT));
TEXT_TYPE(answer, "Answer", GESTA_FIELD(text, text));
TEXT_TYPE(undeclared, "Undeclared", GESTA_FIELD(text, text));
TEXT_TYPE(secret, "Secret", GESTA_FIELD(text, text, .personal = true)); /* but whose? */
TEXT_TYPE(whisper, "Whisper", GESTA_FIELD(text, text, .personal = true));

static const gesta_reason name_taken = {"NameTaken", NULL};
static const gesta_reason declined = {"Declined", NULL};

enum deed {
    REGISTER,
    LOG_IN,
    SWAP_LOGINS, /* with person `number` */
    NICKNAME,
    SETTLE,
    REMOVE,
    FORGET,
    REGISTER_AND_FORGET,
    SHIP,            /* to person `number` */
    WEIGH,           /* as `number` */
    WRITE_LIST,      /* changes the first weight in place, then weighs */
    WRITE_LIST_LATE, /* weighs, then changes the last weight */
    WRITE_TEXT,      /* changes a label that it has just emitted */
    SAY_NAME,        /* these five note what they find, in the diary */
    SAY_ADDRESS,
    SAY_CALLER,
    SAY_NICK_OWNER,
    SAY_TOWNSFOLK, /* how many, and the first two after person `number` */
    REPLY,         /* as the nth of the types of reply */
    SHIP_MANY,     /* `number` parcels, each to a new subject */
    SEND,          /* an Act with the deed `number`, named `text` unless that is empty */
    CANCEL_MANY,
    CANCEL,
    SEND_LETTER, /* with `text` as this person's data */
    SEND_WHISPER,
    START_TRIP, /* the same */
    FAIL_ONCE,
    DECLINE
};

struct act {
    int deed;
    gesta_id id;
    const char *text;
    int64_t number;
};
struct letter {
    gesta_id to;
    const char *text;
};
static GESTA_TYPE(act, "Act", GESTA_FIELD(act, deed), GESTA_FIELD(act, id),
                  GESTA_OPTIONAL(act, text), GESTA_FIELD(act, number));
static GESTA_TYPE(letter, "Letter", GESTA_FIELD(letter, to),
                  GESTA_FIELD(letter, text, .personal = true, .subject = "to"));

#define ACT(what, n, ...) GESTA_VALUE(act, .deed = (what), .id = nth(n), __VA_ARGS__)
#define DO(what, n) ACT(what, n, .text = NULL)
#define DIARY nth(99)

static bool has_failed_once;

static void apply_person(void *state, gesta_value event, UNUSED gesta_arena *arena)
{
    struct person *person = state;
    const struct text *body = event.data;
    if (event.type == &registered_type)
        person->name = body->text;
    else if (event.type == &logged_in_type)
        person->login = body->text;
    else if (event.type == &nicknamed_type)
        person->nick = body->text;
    else if (event.type == &settled_type)
        person->town = body->text;
}

static void apply_parcel(void *state, gesta_value event, gesta_arena *arena)
{
    struct parcel *parcel = state;
    if (event.type == &shipped_type) {
        parcel->address = (char *)GESTA_AS(event, shipped)->address;
        return;
    }

    int64_t *weights =
        gesta_arena_grow(arena, parcel->weights, parcel->weight_count, sizeof *weights);
    if (!weights)
        return;
    weights[parcel->weight_count++] = GESTA_AS(event, weighed)->grams;
    parcel->weights = weights;
}

static void apply_label(void *state, gesta_value event, UNUSED gesta_arena *arena)
{
    ((struct label *)state)->text = (char *)((const struct text *)event.data)->text;
}

static void apply_diary(UNUSED void *state, UNUSED gesta_value event, UNUSED gesta_arena *arena)
{
}

static void upcast_enrolled(void *to, const void *from, gesta_arena *arena)
{
    const struct enrolled *old = from;
    size_t size = strlen(old->first) + strlen(old->last) + sizeof " ";
    char *name = gesta_arena_alloc(arena, size);
    if (name)
        (void)snprintf(name, size, "%s %s", old->first, old->last);
    ((struct text *)to)->text = name;
}

static gesta_status keys_of_person(gesta_sets *sets, const void *state)
{
    const struct person *person = state;
    gesta_set_insert(sets, TEXT(name_key, *person->name ? person->name : NULL));
    gesta_set_insert(sets, TEXT(login_key, person->login));
    gesta_set_insert(sets, TEXT(nick_key, person->nick));
    return gesta_set_insert(sets, TEXT(town_key, person->town));
}

__attribute__((format(printf, 2, 3))) static gesta_status note(gesta_unit *unit, const char *format,
                                                               ...)
{
    char text[200];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return gesta_emit(unit, gesta_get(unit, &diary_type, DIARY), TEXT(noted, text));
}

static const char *shown(const char *text)
{
    if (!text)
        return "none";
    return gesta_is_erased(text) ? "erased" : text;
}

static int number_of(gesta_id id)
{
    return id.bytes[sizeof id - 1];
}

static gesta_status tell(gesta_unit *unit, gesta_id person, gesta_value event)
{
    return gesta_emit(unit, gesta_get(unit, &person_type, person), event);
}

static gesta_status swap_logins(gesta_unit *unit, gesta_id one, gesta_id other)
{
    const char *first = ((const struct person *)gesta_load(unit, &person_type, one))->login;
    const char *second = ((const struct person *)gesta_load(unit, &person_type, other))->login;
    tell(unit, one, TEXT(logged_in, second));
    return tell(unit, other, TEXT(logged_in, first));
}

static gesta_status weigh(gesta_unit *unit, const struct act *act)
{
    const struct parcel *parcel = gesta_get(unit, &parcel_type, act->id);
    if (act->deed == WRITE_LIST && parcel->weight_count)
        parcel->weights[0] = -1;
    gesta_emit(unit, parcel, GESTA_VALUE(weighed, act->number));
    if (act->deed == WRITE_LIST_LATE && parcel->weight_count)
        parcel->weights[parcel->weight_count - 1] = -1;
    return GESTA_OK;
}

static gesta_status write_label(gesta_unit *unit, const struct act *act)
{
    const struct label *label = gesta_get(unit, &label_type, act->id);
    if (!gesta_emit(unit, label, TEXT(noted, act->text)))
        label->text[0] = '!';
    return GESTA_OK;
}

static gesta_status say(gesta_unit *unit, const struct act *act)
{
    if (act->deed == SAY_NAME)
        return note(unit, "%s",
                    shown(((const struct person *)gesta_load(unit, &person_type, act->id))->name));
    if (act->deed == SAY_ADDRESS) {
        const struct parcel *parcel = gesta_load(unit, &parcel_type, act->id);
        return note(unit, "%s, version %d", shown(parcel->address),
                    (int)gesta_version(unit, parcel));
    }
    if (act->deed == SAY_CALLER)
        return note(unit, "%s", shown(gesta_caller(unit)));
    if (act->deed == SAY_NICK_OWNER)
        return note(unit, "%d", number_of(gesta_owner(unit, TEXT(nick_key, act->text)).id));

    gesta_id ids[2] = {0};
    int64_t count = gesta_count(unit, TEXT(town_key, act->text));
    gesta_members(unit, TEXT(town_key, act->text), nth((uint64_t)act->number), ids, COUNT(ids));
    return note(unit, "%d: %d %d", (int)count, number_of(ids[0]), number_of(ids[1]));
}

static gesta_status run_trip(gesta_unit *unit, const gesta_instance *instance)
{
    return note(unit, "trip to %s", shown(GESTA_AS(instance->data, letter)->text));
}

static const gesta_saga trip = {&letter_type, &(const gesta_step){"go", .run = run_trip}, 1};

static gesta_status send_later(gesta_unit *unit, const struct act *act)
{
    gesta_value later = GESTA_VALUE(act, .deed = (int)act->number, .id = act->id);
    switch (act->deed) {
    case SEND:
        return gesta_send(unit, later, &(gesta_schedule){.name = act->text}, NULL);
    case CANCEL_MANY:
        for (int64_t i = 0; i < act->number; i++)
            gesta_cancel(unit, "nothing");
        return GESTA_OK;
    case CANCEL:
        return gesta_cancel(unit, act->text);
    case SEND_LETTER:
        return gesta_send(unit, GESTA_VALUE(letter, act->id, act->text), NULL, NULL);
    case SEND_WHISPER:
        return gesta_send(unit, TEXT(whisper, act->text), NULL, NULL);
    default:
        return gesta_saga_start(unit, &trip, nth(50), GESTA_VALUE(letter, act->id, act->text));
    }
}

static gesta_status handle_act(gesta_unit *unit, gesta_value command)
{
    static const gesta_type *const replies[] = {&answer_type, &undeclared_type, &secret_type};
    const struct act *act = command.data;
    switch (act->deed) {
    case REGISTER:
        return gesta_emit(unit, gesta_create(unit, &person_type, act->id),
                          TEXT(registered, act->text));
    case LOG_IN:
        return tell(unit, act->id, TEXT(logged_in, act->text));
    case SWAP_LOGINS:
        return swap_logins(unit, act->id, nth((uint64_t)act->number));
    case NICKNAME:
        return tell(unit, act->id, TEXT(nicknamed, act->text));
    case SETTLE:
        return tell(unit, act->id, TEXT(settled, act->text));
    case REMOVE:
        return tell(unit, act->id, GESTA_EMPTY(removed));
    case REGISTER_AND_FORGET:
        tell(unit, act->id, TEXT(registered, act->text));
        return gesta_forget(unit, act->id);
    case FORGET:
        return gesta_forget(unit, act->id);
    case SHIP:
        return gesta_emit(unit, gesta_get(unit, &parcel_type, act->id),
                          GESTA_VALUE(shipped, nth((uint64_t)act->number), act->text));
    case WEIGH:
    case WRITE_LIST:
    case WRITE_LIST_LATE:
        return weigh(unit, act);
    case WRITE_TEXT:
        return write_label(unit, act);
    case REPLY:
        return gesta_reply(unit, (gesta_value){replies[act->number], &(struct text){act->text}});
    case SHIP_MANY:
        for (uint64_t i = 0; i < (uint64_t)act->number; i++)
            gesta_emit(unit, gesta_create(unit, &parcel_type, nth(1000 + i)),
                       GESTA_VALUE(shipped, nth(1000 + i), "somewhere"));
        return GESTA_OK;
    case FAIL_ONCE:
        if (has_failed_once)
            return note(unit, "at last");
        has_failed_once = true;
        return GESTA_FAILED;
    case DECLINE:
        return gesta_refuse(unit, &declined);
    default:
        return act->deed < REPLY ? say(unit, act) : send_later(unit, act);
    }
}

static gesta_status handle_letter(gesta_unit *unit, gesta_value command)
{
    return note(unit, "letter: %s", shown(GESTA_AS(command, letter)->text));
}

static gesta_status handle_whisper(gesta_unit *unit, UNUSED gesta_value command)
{
    return note(unit, "whisper");
}

static gesta_status give_up_nick(gesta_unit *unit, const gesta_event *event, gesta_ref holder)
{
    note(unit, "%d loses to %d", number_of(event->aggregate_id), number_of(holder.id));
    return gesta_send(unit, GESTA_VALUE(act, NICKNAME, .id = event->aggregate_id), NULL, NULL);
}

static gesta_status welcome(gesta_unit *unit, const gesta_event *event)
{
    const struct text *name = event->body.data;
    return note(unit, "welcome %s, from %s", shown(name->text), shown(gesta_caller(unit)));
}

/* It declines the town "nowhere". */
static gesta_status survey(gesta_unit *unit, const gesta_event *event)
{
    const struct person *person = event->state;
    if (strcmp(person->town, "nowhere") == 0)
        return gesta_refuse(unit, &declined);
    return note(unit, "%s in %s, version %d", shown(person->name), person->town,
                (int)event->version);
}

static gesta_status mourn(gesta_unit *unit, const gesta_event *event)
{
    const struct parcel *parcel = event->state;
    return note(unit, "%s %d: subject %d, state %s", event->aggregate->name,
                number_of(event->aggregate_id),
                number_of(GESTA_AS(event->body, gesta_forgotten)->subject),
                shown(parcel ? parcel->address : NULL));
}

static gesta_status spell(gesta_unit *unit, const gesta_event *event)
{
    return note(unit, "stored as %s", event->record->type);
}

static void subscribe(gesta_domain *domain, gesta_subscription subscription)
{
    subscription.attempts = 2;
    subscription.retry_ms = 1;
    gesta_subscribe(domain, &subscription);
}

static void wire_subscriptions(gesta_domain *domain)
{
    const gesta_type *const *people = GESTA_TYPES(&person_type);
    const gesta_type *const *parcels = GESTA_TYPES(&parcel_type);
    const gesta_type *const *moves = GESTA_TYPES(&settled_type);
    const gesta_type *const *erasures = GESTA_TYPES(&gesta_forgotten_type);
    subscribe(domain,
              (gesta_subscription){"welcome", welcome, .events = GESTA_TYPES(&registered_type)});
    subscribe(domain, (gesta_subscription){"stops", survey, people, moves, .needs_state = true});
    subscribe(domain, (gesta_subscription){"parks", survey, people, moves, .needs_state = true,
                                           .parks = true});
    subscribe(domain, (gesta_subscription){"people", mourn, people, .events = erasures});
    subscribe(domain, (gesta_subscription){"parcels", mourn, parcels, .events = erasures});
    subscribe(domain,
              (gesta_subscription){"addresses", mourn, parcels, erasures, .needs_state = true});
    subscribe(domain, (gesta_subscription){"raw", spell, people, .raw = true});
}

static gesta_domain *post_new(void)
{
    gesta_domain *domain = gesta_domain_new(NULL);
    gesta_aggregate(domain, &person_type, apply_person,
                    GESTA_TYPES(&registered_type, &logged_in_type, &nicknamed_type, &settled_type,
                                &removed_type));
    gesta_final_event(domain, &person_type, &removed_type);
    gesta_upcast(domain, &person_type, &enrolled_type, &registered_type, upcast_enrolled);
    gesta_event_was(domain, &person_type, &logged_in_type, "SignedIn");
    gesta_aggregate(domain, &parcel_type, apply_parcel, GESTA_TYPES(&shipped_type, &weighed_type));
    gesta_aggregate(domain, &label_type, apply_label, GESTA_TYPES(&noted_type));
    gesta_aggregate(domain, &diary_type, apply_diary, GESTA_TYPES(&noted_type));

    gesta_constraint(domain, &person_type, &name_key_type, &name_taken);
    gesta_constraint(domain, &person_type, &login_key_type, &login_taken);
    gesta_constraint(domain, &person_type, &nick_key_type, &declined);
    gesta_index(domain, &person_type, &town_key_type);
    gesta_on_state(domain, &person_type, keys_of_person,
                   GESTA_TYPES(&name_key_type, &login_key_type, &nick_key_type, &town_key_type));
    gesta_eventually(domain, &nick_key_type, give_up_nick);
    gesta_eventually(domain, &town_key_type, NULL);

    gesta_on_command(domain, &act_type, handle_act);
    gesta_on_command(domain, &letter_type, handle_letter);
    gesta_on_command(domain, &whisper_type, handle_whisper);
    gesta_reply_type(domain, &answer_type);
    gesta_reply_type(domain, &secret_type);
    gesta_declare_saga(domain, &trip);
    wire_subscriptions(domain);
    return domain;
}

#endif
