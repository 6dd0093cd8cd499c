#include "tests/torture/domain.h"

#include "tests/torture/cards.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

gesta_store *stores[STORES];

GESTA_TYPE(request, "Request", GESTA_FIELD(request, op), GESTA_FIELD(request, kind),
           GESTA_FIELD(request, a), GESTA_FIELD(request, b), GESTA_FIELD(request, n));
static GESTA_TYPE(account, "Account", GESTA_FIELD(account, balance), GESTA_FIELD(account, login),
                  GESTA_FIELD(account, team));

/* clang-format off */
struct change { int32_t op, value, step; };
struct remittance { int32_t op, a, b, n; };
struct login { const char *text; };
struct number { int64_t number; };
struct reply { const char *sight; };
/* clang-format on */

static const gesta_field change_fields[] = {GESTA_FIELD(change, op), GESTA_FIELD(change, value),
                                            GESTA_FIELD(change, step)};
static const gesta_type renamed = {"Renamed", sizeof(struct change), change_fields, 3};
static const gesta_type joined = {"Joined", sizeof(struct change), change_fields, 3};
static const gesta_type paid = {"Paid", sizeof(struct change), change_fields, 3};
static const gesta_type touched = {"Touched", sizeof(struct change), change_fields, 3};
static GESTA_TYPE(remittance, "Remittance", GESTA_FIELD(remittance, op), GESTA_FIELD(remittance, a),
                  GESTA_FIELD(remittance, b), GESTA_FIELD(remittance, n));
static GESTA_TYPE(login, "Login", GESTA_KEY(login, text, GESTA_FOLDED));
static GESTA_TYPE(number, "Number", GESTA_FIELD(number, number));
static GESTA_TYPE(reply, "Reply", GESTA_FIELD(reply, sight));

static const gesta_reason too_poor = {"TooPoor", NULL}, team_full = {"TeamFull", NULL},
                          no_owner = {"NoOwner", NULL}, login_taken = {"LoginTaken", NULL},
                          not_approved = {"NotApproved", NULL};

gesta_id id_of(int32_t number)
{
    return (gesta_id){{[12] = (uint8_t)(number >> 24),
                       (uint8_t)(number >> 16),
                       (uint8_t)(number >> 8),
                       (uint8_t)number}};
}

static void apply(void *state, gesta_value event, gesta_arena *arena)
{
    (void)arena;
    struct account *account = state;
    const struct change *change = event.data;
    if (event.type == &renamed)
        account->login = change->value;
    else if (event.type == &joined)
        account->team = change->value;
    else if (event.type == &paid)
        account->balance += change->value;
}

static gesta_status hold_login(gesta_sets *sets, const void *state)
{
    const struct account *account = state;
    char text[32];
    (void)snprintf(text, sizeof text, "User %d", account->login);
    return gesta_set_insert(sets, GESTA_VALUE(login, account->login ? text : NULL));
}

static gesta_status take_seat(gesta_sets *sets, const gesta_event *event)
{
    const struct change *change = event->body.data;
    return change->value ? gesta_set_update(sets, GESTA_VALUE(number, change->value))
                         : gesta_set_clear(sets, &number_type);
}

/* Sagas */

static gesta_status pay(gesta_unit *unit, const gesta_instance *instance, enum step step)
{
    const struct remittance *r = GESTA_AS(instance->data, remittance);
    const struct account *account =
        gesta_get(unit, &account_type, id_of(step == DEBIT || step == UNDO_DEBIT ? r->a : r->b));
    if (step == DEBIT && account->balance + OVERDRAFT < r->n)
        return gesta_refuse(unit, &too_poor);
    struct change change = {r->op, step == DEBIT || step == UNDO_CREDIT ? -r->n : r->n,
                            (int32_t)step};
    return gesta_emit(unit, account, (gesta_value){&paid, &change});
}

static gesta_status debit(gesta_unit *unit, const gesta_instance *instance)
{
    return pay(unit, instance, DEBIT);
}

static gesta_status undo_debit(gesta_unit *unit, const gesta_instance *instance)
{
    return pay(unit, instance, UNDO_DEBIT);
}

static gesta_status credit(gesta_unit *unit, const gesta_instance *instance)
{
    return pay(unit, instance, CREDIT);
}

static gesta_status undo_credit(gesta_unit *unit, const gesta_instance *instance)
{
    return pay(unit, instance, UNDO_CREDIT);
}

static gesta_status approve(gesta_unit *unit, const gesta_instance *instance)
{
    const struct remittance *r = GESTA_AS(instance->data, remittance);
    return is_special(r->n) ? gesta_refuse(unit, &not_approved) : GESTA_OK;
}

static const gesta_step steps[] = {
    {.name = "debit", .run = debit, .compensate = undo_debit},
    {.name = "credit", .run = credit, .compensate = undo_credit, .store = &stores[1]},
    {.name = "approve", .run = approve},
};
static const gesta_saga remit = {&remittance_type, steps, sizeof steps / sizeof *steps};

/* Commands */

struct turn {
    gesta_unit *unit;
    const struct request *request;
    struct sight sight;
    int reads;
};

static const struct account *see(struct turn *turn, int32_t number)
{
    const struct account *account = gesta_get(turn->unit, &account_type, id_of(number));
    turn->sight.versions[turn->reads++] = (int32_t)gesta_version(turn->unit, account);
    turn->sight.digest += digest_of(account);
    return account;
}

static void emit(struct turn *turn, const struct account *account, const gesta_type *event,
                 int32_t value)
{
    gesta_emit(turn->unit, account,
               (gesta_value){event, &(struct change){turn->request->op, value, NO_STEP}});
}

static const gesta_reason *swap(struct turn *turn, const struct account *a)
{
    const struct account *b = see(turn, turn->request->b);
    int32_t login = a->login;
    if (login != b->login) {
        emit(turn, a, &renamed, b->login);
        emit(turn, b, &renamed, login);
    }
    return NULL;
}

static const gesta_reason *transfer(struct turn *turn, const struct account *a)
{
    const struct request *r = turn->request;
    const struct account *b = see(turn, r->b);
    if (a->balance + see(turn, partner_of(r->a))->balance + OVERDRAFT < r->n)
        return &too_poor;
    emit(turn, a, &paid, -r->n);
    emit(turn, b, &paid, r->n);
    if (is_special(r->n))
        gesta_sql(turn->unit, "INSERT INTO receipt VALUES ($1)", GESTA_VALUE(number, r->op), 1,
                  NULL);
    return NULL;
}

static const gesta_reason *join(struct turn *turn, const struct account *a)
{
    int32_t team = turn->request->n;
    if (team == a->team)
        return NULL;
    if (team &&
        (turn->sight.look = (int32_t)gesta_count(turn->unit, GESTA_VALUE(number, team))) >= SEATS)
        return &team_full;
    emit(turn, a, &joined, team);
    return NULL;
}

static const gesta_reason *greet(struct turn *turn)
{
    char text[32];
    (void)snprintf(text, sizeof text, "USER %d ", turn->request->n);
    gesta_id owner = gesta_owner(turn->unit, GESTA_VALUE(login, text)).id;
    if (!(turn->sight.look = owner.bytes[14] << 8 | owner.bytes[15]))
        return &no_owner;
    emit(turn, see(turn, turn->sight.look), &touched, 0);
    return NULL;
}

static const gesta_reason *decide(struct turn *turn)
{
    const struct request *r = turn->request;
    if (r->kind == GREET)
        return greet(turn);
    const struct account *a = see(turn, r->a);
    switch (r->kind) {
    case SWAP:
        return swap(turn, a);
    case TRANSFER:
        return transfer(turn, a);
    case JOIN:
        return join(turn, a);
    case RENAME:
        if (a->login != r->n)
            emit(turn, a, &renamed, r->n);
        break;
    case AUDIT:
        see(turn, r->b);
        break;
    case SPOIL:
        emit(turn, a, &touched, 0);
        gesta_sql(turn->unit, "INSERT INTO receipt VALUES (1 / $1)", GESTA_VALUE(number, 0), 1,
                  NULL);
        break;
    case STAMP:
        emit(turn, a, &touched, 0);
        break;
    case REMIT:
        emit(turn, a, &touched, 0);
        gesta_saga_start(turn->unit, &remit, id_of(r->op),
                         GESTA_VALUE(remittance, r->op, r->a, r->b, r->n));
        break;
    default: /* one store's share of CROSS */
        if (r->n > 0 && a->balance + OVERDRAFT < r->n)
            return &too_poor;
        emit(turn, a, &paid, -r->n);
    }
    return NULL;
}

gesta_status domain_answer(gesta_unit *unit, const gesta_reason *refusal, const struct sight *sight)
{
    char text[64];
    (void)snprintf(text, sizeof text, "%d %d %d %d %d", sight->versions[0], sight->versions[1],
                   sight->versions[2], sight->look, sight->digest);
    return refusal ? gesta_refuse_with(unit, refusal, "%s", text)
                   : gesta_reply(unit, GESTA_VALUE(reply, text));
}

static gesta_status handle(gesta_unit *unit, gesta_value command)
{
    struct turn turn = {.unit = unit, .request = GESTA_AS(command, request)};
    const gesta_reason *refusal = decide(&turn);
    return domain_answer(unit, refusal, &turn.sight);
}

static gesta_status mirror(gesta_unit *unit, const gesta_event *event)
{
    return gesta_sql(unit, "INSERT INTO mirror (position) VALUES ($1)",
                     GESTA_VALUE(number, event->record->position), 1, NULL);
}

gesta_domain *domain_new(int store)
{
    gesta_domain *domain = gesta_domain_new(NULL);
    gesta_aggregate(domain, &account_type, apply, GESTA_TYPES(&renamed, &joined, &paid, &touched));
    gesta_constraint(domain, &account_type, &login_type, &login_taken);
    gesta_on_state(domain, &account_type, hold_login, GESTA_TYPES(&login_type));
    gesta_index(domain, &account_type, &number_type);
    gesta_on_event(domain, &account_type, &joined, take_seat);
    gesta_on_command(domain, &request_type, handle);
    gesta_reply_type(domain, &reply_type);
    cards_wire(domain);
    if (store == 0)
        gesta_declare_saga(domain, &remit);
    gesta_subscribe(domain, &(gesta_subscription){.name = "mirror",
                                                  .listener = mirror,
                                                  .raw = true,
                                                  .attempts = MOST_ATTEMPTS,
                                                  .retry_ms = 1});
    return domain;
}

static enum outcome outcome_of(const gesta_error *error)
{
    static const gesta_reason *const reasons[OUTCOMES] = {[TOO_POOR] = &too_poor,
                                                          [TEAM_FULL] = &team_full,
                                                          [NO_OWNER] = &no_owner,
                                                          [LOGIN_TAKEN] = &login_taken,
                                                          [TOKEN_MISMATCH] = &gesta_token_mismatch,
                                                          [LEASE_LOST] = &gesta_lease_lost,
                                                          [ALIAS_TAKEN] = &alias_taken,
                                                          [BADGE_TAKEN] = &badge_taken,
                                                          [FORGOTTEN] = &gesta_subject_forgotten};
    if (error->status == GESTA_OK)
        return DONE;
    if (error->status == GESTA_UNKNOWN)
        return UNKNOWN;
    if (error->status == GESTA_BUSY || error->status == GESTA_UNAVAILABLE)
        return GIVEN_UP;
    for (enum outcome each = 0; error->status == GESTA_REFUSED && each < OUTCOMES; each++)
        if (error->reason == reasons[each])
            return each;
    return strcmp(error->sqlstate, "22012") == 0 ? SPOILED : UNEXPECTED;
}

void domain_judge(const gesta_error *error, gesta_value reply, struct call *call)
{
    enum outcome outcome = outcome_of(error);
    if (outcome == UNEXPECTED)
        fprintf(stderr, "op %d: %s: %s\n", call->request.op, gesta_error_name(error),
                error->message);
    char *text = (char *)(reply.data      ? GESTA_AS(reply, reply)->sight
                          : error->status ? error->message
                                          : "");
    for (int i = 0; i < MOST_READS; i++)
        call->sight.versions[i] = (int32_t)strtol(text, &text, 10);
    call->sight.look = (int32_t)strtol(text, &text, 10);
    call->sight.digest = (int32_t)strtol(text, &text, 10);
    call->outcome = (int32_t)outcome;
    gesta_value_free(reply);
}
