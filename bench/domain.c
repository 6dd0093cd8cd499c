#include "domain.h"

#include <endian.h>
#include <string.h>

static const gesta_field profile_fields[] = {
    GESTA_FIELD(profile, name),   GESTA_FIELD(profile, email),  GESTA_FIELD(profile, plan),
    GESTA_FIELD(profile, locale), GESTA_FIELD(profile, source), GESTA_FIELD(profile, newsletter),
    GESTA_FIELD(profile, score)};
#define PROFILE_TYPE(name)                                 \
    {                                                      \
        name, sizeof(struct profile), profile_fields,      \
            sizeof profile_fields / sizeof *profile_fields \
    }
const gesta_type user_type = PROFILE_TYPE("User");
static const gesta_type registered_type = PROFILE_TYPE("Registered");
static const gesta_type updated_type = PROFILE_TYPE("Updated");
static const gesta_type renamed_type = PROFILE_TYPE("Renamed");

static const gesta_field login_fields[] = {GESTA_KEY(login, name, GESTA_FOLDED)};
static const gesta_type unique_login_type = {"UniqueLogin", sizeof(struct login), login_fields, 1};
const gesta_type by_login_type = {"ByLogin", sizeof(struct login), login_fields, 1};

GESTA_TYPE(order, "Order", GESTA_FIELD(order, action), GESTA_FIELD(order, id),
           GESTA_FIELD(order, other), GESTA_OPTIONAL(order, name), GESTA_OPTIONAL(order, source));
GESTA_TYPE(found, "Found", GESTA_FIELD(found, id));

static const gesta_reason login_taken = {"LoginTaken", "that login is taken"};

gesta_id nth_id(uint64_t n)
{
    gesta_id id = {0};
    uint64_t number = htobe64(n);
    memcpy(id.bytes + sizeof number, &number, sizeof number);
    return id;
}

struct name nth_name(uint64_t n)
{
    struct name name = {"u"};
    for (size_t i = sizeof name.text - 2; i > 0; i--, n /= 10)
        name.text[i] = (char)('0' + n % 10);
    return name;
}

static void apply(void *state, gesta_value event, gesta_arena *arena)
{
    (void)arena;
    *(struct profile *)state = *(const struct profile *)event.data;
}

static gesta_status keep_own_keys(gesta_sets *sets, const gesta_event *event)
{
    struct login login = {((const struct profile *)event->body.data)->name};
    gesta_set_update(sets, (gesta_value){&unique_login_type, &login});
    return gesta_set_update(sets, (gesta_value){&by_login_type, &login});
}

static gesta_status keep_one_index_key(gesta_sets *sets, const gesta_event *event)
{
    keep_own_keys(sets, event);
    return gesta_set_update(sets, (gesta_value){&by_login_type, &(struct login){COMMON_KEY}});
}

gesta_status domain_handle(gesta_unit *unit, gesta_value command)
{
    const struct order *order = GESTA_AS(command, order);
    struct profile profile = {order->name ? order->name : "Ada Lovelace",
                              "ada.lovelace@example.com",
                              "standard",
                              "en-GB",
                              order->source ? order->source : "web signup form",
                              true,
                              420};
    struct found found = {0};
    switch (order->action) {
    case REGISTER:
        return gesta_emit(unit, gesta_create(unit, &user_type, order->id),
                          (gesta_value){&registered_type, &profile});
    case LOAD:
        return gesta_reply(unit,
                           (gesta_value){&user_type, gesta_load(unit, &user_type, order->id)});
    case FIND:
        gesta_members(unit, (gesta_value){&by_login_type, &(struct login){order->name}},
                      (gesta_id){0}, &found.id, 1);
        return gesta_reply(unit, (gesta_value){&found_type, &found});
    case TRANSFER:
        gesta_emit(unit, gesta_load(unit, &user_type, order->other),
                   (gesta_value){&updated_type, &profile});
        /* fall through */
    default:
        return gesta_emit(
            unit, gesta_load(unit, &user_type, order->id),
            (gesta_value){order->action == RENAME ? &renamed_type : &updated_type, &profile});
    }
}

gesta_domain *domain_new(enum keys keys)
{
    gesta_domain *domain = gesta_domain_new(NULL);
    gesta_aggregate(domain, &user_type, apply,
                    GESTA_TYPES(&registered_type, &updated_type, &renamed_type));
    gesta_on_command(domain, &order_type, domain_handle);
    if (keys == NO_KEYS)
        return domain;
    gesta_constraint(domain, &user_type, &unique_login_type, &login_taken);
    gesta_index(domain, &user_type, &by_login_type);
    gesta_event_handler *keep = keys == OWN_KEYS ? keep_own_keys : keep_one_index_key;
    gesta_on_event(domain, &user_type, &registered_type, keep);
    gesta_on_event(domain, &user_type, &renamed_type, keep);
    return domain;
}

gesta_domain *domain_revised(uint32_t revision)
{
    gesta_domain *domain = domain_new(OWN_KEYS);
    gesta_revision(domain, &unique_login_type, revision);
    gesta_revision(domain, &by_login_type, revision);
    return domain;
}

struct line {
    gesta_id user;
    int64_t version;
    int32_t score;
};
static GESTA_TYPE(line, "Line", GESTA_FIELD(line, user), GESTA_FIELD(line, version),
                  GESTA_FIELD(line, score));

gesta_status domain_add_line(gesta_unit *unit, const gesta_event *event)
{
    return gesta_sql(unit, "INSERT INTO line VALUES ($1, $2, $3)",
                     GESTA_VALUE(line, event->aggregate_id, event->version,
                                 ((const struct profile *)event->body.data)->score),
                     1, NULL);
}

void domain_keep_lines(gesta_domain *domain)
{
    gesta_subscribe(domain, &(gesta_subscription){.name = "lines",
                                                  .listener = domain_add_line,
                                                  .events = GESTA_TYPES(&updated_type),
                                                  .at_flush = true});
}
