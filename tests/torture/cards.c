#include "tests/torture/cards.h"

#include "tests/torture/domain.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* clang-format off */
struct card { const char *alias; int32_t badge; };
struct enrolled { int32_t op; const char *alias; int32_t badge; };
struct issued { int32_t op; const char *alias; int32_t badge; gesta_id subject; };
struct noted { int32_t op; };
struct alias { const char *text; };
struct badge { int32_t number; };
struct listing { int32_t card; gesta_id subject; const char *alias; };
struct unlisting { gesta_id subject; };
struct alias_text { char text[32]; };
/* clang-format on */

static const gesta_field request_fields[] = {GESTA_FIELD(request, op), GESTA_FIELD(request, kind),
                                             GESTA_FIELD(request, a), GESTA_FIELD(request, b),
                                             GESTA_FIELD(request, n)};
const gesta_type card_request_type = {"CardRequest", sizeof(struct request), request_fields, 5};

/* A person is a card whose subject is itself. A petition records a request to forget. */
static const gesta_field card_fields[] = {GESTA_FIELD(card, alias), GESTA_FIELD(card, badge)};
static const gesta_type person_type = {"Person", sizeof(struct card), card_fields, 2};
static const gesta_type card_type = {"Card", sizeof(struct card), card_fields, 2};
static const gesta_type petition_type = {"Petition", sizeof(struct card), card_fields, 2};

static GESTA_TYPE(enrolled, "Enrolled", GESTA_FIELD(enrolled, op),
                  GESTA_FIELD(enrolled, alias, .personal = true), GESTA_FIELD(enrolled, badge));
static GESTA_TYPE(issued, "Issued", GESTA_FIELD(issued, op),
                  GESTA_FIELD(issued, alias, .personal = true, .subject = "subject"),
                  GESTA_FIELD(issued, badge), GESTA_FIELD(issued, subject));
static GESTA_TYPE(noted, "Noted", GESTA_FIELD(noted, op));
static GESTA_TYPE(alias, "Alias", GESTA_KEY(alias, text, GESTA_FOLDED));
static GESTA_TYPE(badge, "Badge", GESTA_FIELD(badge, number));
static GESTA_TYPE(listing, "Listing", GESTA_FIELD(listing, card), GESTA_FIELD(listing, subject),
                  GESTA_FIELD(listing, alias));
static GESTA_TYPE(unlisting, "Unlisting", GESTA_FIELD(unlisting, subject));

const gesta_reason alias_taken = {"AliasTaken", NULL}, badge_taken = {"BadgeTaken", NULL};

static gesta_id card_id(int32_t number)
{
    gesta_id id = id_of(number);
    id.bytes[0] = CARD_ID_BYTE;
    return id;
}

static struct alias_text alias_of(int32_t number)
{
    struct alias_text alias;
    (void)snprintf(alias.text, sizeof alias.text, ALIAS_PREFIX "%d", number);
    return alias;
}

static void apply(void *state, gesta_value event, gesta_arena *arena)
{
    (void)arena;
    struct card *card = state;
    if (event.type == &enrolled_type) {
        card->alias = GESTA_AS(event, enrolled)->alias;
        card->badge = GESTA_AS(event, enrolled)->badge;
    } else if (event.type == &issued_type) {
        card->alias = GESTA_AS(event, issued)->alias;
        card->badge = GESTA_AS(event, issued)->badge;
    }
}

static gesta_status hold_keys(gesta_sets *sets, const void *state)
{
    const struct card *card = state;
    gesta_set_insert(sets, GESTA_VALUE(alias, card->alias));
    return gesta_set_insert(sets, GESTA_VALUE(badge, card->badge));
}

/* A card's keys come from its event and a person's from its state, so that both ways are tried. */
static gesta_status claim_keys(gesta_sets *sets, const gesta_event *event)
{
    return hold_keys(sets, event->state);
}

static struct sight recall(gesta_unit *unit, const struct request *r)
{
    gesta_id id = card_id(r->a);
    const struct card *person = gesta_get(unit, &person_type, id);
    const struct card *card = gesta_get(unit, &card_type, id);
    card = gesta_version(unit, person) ? person : card;
    if (r->kind == AMEND && gesta_version(unit, card))
        gesta_emit(unit, card, GESTA_VALUE(noted, r->op));

    struct alias_text alias = alias_of(r->n);
    struct sight sight = {0};
    sight.versions[CARD_TEXT] = !gesta_version(unit, card)         ? NO_CARD
                                : gesta_is_erased(card->alias)     ? ERASED_TEXT
                                : !strcmp(card->alias, alias.text) ? ITS_TEXT
                                                                   : OTHER_TEXT;
    sight.versions[HOLDS_ALIAS] =
        gesta_id_equal(gesta_owner(unit, GESTA_VALUE(alias, alias.text)).id, id);
    sight.versions[HOLDS_BADGE] =
        gesta_id_equal(gesta_owner(unit, GESTA_VALUE(badge, r->b)).id, id);
    return sight;
}

static gesta_status handle(gesta_unit *unit, gesta_value command)
{
    const struct request *r = command.data;
    struct alias_text alias = alias_of(r->n);
    struct sight sight = {0};
    switch (r->kind) {
    case ENROL:
        gesta_emit(unit, gesta_create(unit, &person_type, card_id(r->op)),
                   GESTA_VALUE(enrolled, r->op, alias.text, r->b));
        break;
    case ISSUE:
        gesta_emit(unit, gesta_create(unit, &card_type, card_id(r->op)),
                   GESTA_VALUE(issued, r->op, alias.text, r->b, card_id(r->a)));
        break;
    case FORGET:
        gesta_emit(unit, gesta_get(unit, &petition_type, card_id(r->op)),
                   GESTA_VALUE(noted, r->op));
        gesta_forget(unit, card_id(r->a));
        break;
    default:
        sight = recall(unit, r);
    }
    return domain_answer(unit, NULL, &sight);
}

/* A table of the application's with aliases in plain text, which must hear of each erasure. */
static gesta_status keep_directory(gesta_unit *unit, const gesta_event *event)
{
    if (event->body.type == &gesta_forgotten_type)
        return gesta_sql(unit, "DELETE FROM directory WHERE subject = $1",
                         GESTA_VALUE(unlisting, event->aggregate_id), -1, NULL);

    const struct issued *issued = GESTA_AS(event->body, issued);
    if (!issued || gesta_is_erased(issued->alias))
        return GESTA_OK;
    return gesta_sql(unit, "INSERT INTO directory VALUES ($1, $2, $3)",
                     GESTA_VALUE(listing, issued->op, issued->subject, issued->alias), 1, NULL);
}

void cards_wire(gesta_domain *domain)
{
    gesta_aggregate(domain, &person_type, apply, GESTA_TYPES(&enrolled_type, &noted_type));
    gesta_aggregate(domain, &card_type, apply, GESTA_TYPES(&issued_type, &noted_type));
    gesta_aggregate(domain, &petition_type, apply, GESTA_TYPES(&noted_type));
    for (const gesta_type *const *type = GESTA_TYPES(&person_type, &card_type); *type; type++) {
        gesta_constraint(domain, *type, &alias_type, &alias_taken);
        gesta_constraint(domain, *type, &badge_type, &badge_taken);
    }
    gesta_on_state(domain, &person_type, hold_keys, GESTA_TYPES(&alias_type, &badge_type));
    gesta_on_event(domain, &card_type, &issued_type, claim_keys);
    gesta_on_command(domain, &card_request_type, handle);
    gesta_subscribe(domain, &(gesta_subscription){.name = "directory",
                                                  .listener = keep_directory,
                                                  .aggregates = GESTA_TYPES(&card_type),
                                                  .attempts = MOST_ATTEMPTS,
                                                  .retry_ms = 1});
}
