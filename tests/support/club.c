#include "tests/support/club.h"

#include <endian.h>
#include <string.h>

GESTA_TYPE(member, "Member", GESTA_FIELD(member, login), GESTA_OPTIONAL(member, email),
           GESTA_OPTIONAL(member, team), GESTA_FIELD(member, closed));
GESTA_TYPE(joined, "Joined", GESTA_FIELD(joined, login), GESTA_OPTIONAL(joined, email),
           GESTA_OPTIONAL(joined, team));
GESTA_TYPE(readdressed, "Readdressed", GESTA_OPTIONAL(readdressed, email));
GESTA_EMPTY_TYPE(closed, "Closed");
static const gesta_field named_fields[] = {GESTA_FIELD(named, login)};
const gesta_type renamed_type = {"Renamed", sizeof(struct named), named_fields, 1};
const gesta_type aliased_type = {"Aliased", sizeof(struct named), named_fields, 1};
const gesta_type unaliased_type = {"Unaliased", sizeof(struct named), named_fields, 1};

GESTA_TYPE(unique_login, "UniqueLogin", GESTA_KEY(unique_login, login, GESTA_FOLDED));
GESTA_TYPE(unique_email, "UniqueEmail", GESTA_KEY(unique_email, email, GESTA_FOLDED));
GESTA_TYPE(by_team, "ByTeam", GESTA_KEY(by_team, team, GESTA_EXACT));

GESTA_TYPE(wallet, "Wallet", GESTA_FIELD(wallet, balance));
GESTA_TYPE(moved, "Moved", GESTA_FIELD(moved, amount), GESTA_OPTIONAL(moved, note));

GESTA_TYPE(join, "Join", GESTA_FIELD(join, id), GESTA_FIELD(join, login),
           GESTA_OPTIONAL(join, email), GESTA_OPTIONAL(join, team), GESTA_FIELD(join, seated));
GESTA_TYPE(rename, "Rename", GESTA_FIELD(rename, id), GESTA_FIELD(rename, login));
GESTA_TYPE(swap, "Swap", GESTA_FIELD(swap, first), GESTA_FIELD(swap, second));
GESTA_TYPE(move, "Move", GESTA_FIELD(move, id), GESTA_OPTIONAL(move, team));
GESTA_TYPE(leave, "Leave", GESTA_FIELD(leave, id));
GESTA_TYPE(pay, "Pay", GESTA_FIELD(pay, from), GESTA_FIELD(pay, to), GESTA_FIELD(pay, amount));
GESTA_TYPE(script, "Script", GESTA_FIELD(script, call));

const gesta_reason login_taken = {"LoginTaken", NULL};
const gesta_reason email_taken = {"EmailTaken", "that e-mail address is in use"};
const gesta_reason team_full = {"TeamFull", NULL};
const gesta_reason member_closed = {"MemberClosed", NULL};
const gesta_reason no_funds = {"NoFunds", NULL};

gesta_id nth(uint64_t n)
{
    gesta_id id = {0};
    uint64_t number = htobe64(n);
    memcpy(id.bytes + sizeof number, &number, sizeof number);
    return id;
}

static void apply_member(void *state, gesta_value event, gesta_arena *arena)
{
    (void)arena;
    struct member *member = state;
    const struct joined *joined = GESTA_AS(event, joined);
    if (joined)
        *member = (struct member){joined->login, joined->email, joined->team, false};
    else if (event.type == &renamed_type)
        member->login = ((const struct named *)event.data)->login;
    else if (event.type == &readdressed_type)
        member->email = GESTA_AS(event, readdressed)->email;
    else if (event.type == &closed_type)
        member->closed = true;
}

static void apply_wallet(void *state, gesta_value event, gesta_arena *arena)
{
    (void)arena;
    ((struct wallet *)state)->balance += GESTA_AS(event, moved)->amount;
}

/* Logins are kept by event, and the other sets as a function of the state. */
static gesta_status keep_logins(gesta_sets *sets, const gesta_event *event)
{
    const gesta_type *type = event->body.type;
    if (type == &closed_type)
        return gesta_set_clear(sets, &unique_login_type);
    if (type == &joined_type || type == &renamed_type)
        return gesta_set_update(sets, LOGIN(((const struct member *)event->state)->login));
    const struct named *alias = event->body.data;
    return (type == &aliased_type ? gesta_set_insert : gesta_set_delete)(sets, LOGIN(alias->login));
}

static gesta_status other_keys(gesta_sets *sets, const void *state)
{
    const struct member *member = state;
    if (member->closed)
        return GESTA_OK;
    gesta_set_insert(sets, GESTA_VALUE(unique_email, member->email));
    return gesta_set_insert(sets, TEAM(member->team));
}

static const struct member *open_member(gesta_unit *unit, gesta_id id)
{
    const struct member *member = gesta_load(unit, &member_type, id);
    if (member->closed)
        gesta_refuse(unit, &member_closed);
    return member;
}

static gesta_status on_join(gesta_unit *unit, gesta_value command)
{
    const struct join *c = GESTA_AS(command, join);
    const struct member *member = gesta_create(unit, &member_type, c->id);
    if (c->seated && gesta_count(unit, TEAM(c->team)) >= TEAM_SEATS)
        return gesta_refuse(unit, &team_full);
    return gesta_emit(unit, member, GESTA_VALUE(joined, c->login, c->email, c->team));
}

static gesta_status on_rename(gesta_unit *unit, gesta_value command)
{
    const struct rename *c = GESTA_AS(command, rename);
    const struct member *member = open_member(unit, c->id);
    if (strcmp(member->login, c->login) == 0)
        return GESTA_OK;
    return gesta_emit(unit, member, NAMED(renamed, c->login));
}

static gesta_status on_swap(gesta_unit *unit, gesta_value command)
{
    const struct swap *c = GESTA_AS(command, swap);
    const struct member *first = open_member(unit, c->first);
    const struct member *second = open_member(unit, c->second);
    const char *login = first->login;
    gesta_emit(unit, first, NAMED(renamed, second->login));
    return gesta_emit(unit, second, NAMED(renamed, login));
}

static gesta_status on_move(gesta_unit *unit, gesta_value command)
{
    const struct move *c = GESTA_AS(command, move);
    const struct member *member = open_member(unit, c->id);
    return gesta_emit(unit, member, GESTA_VALUE(joined, member->login, member->email, c->team));
}

static gesta_status on_leave(gesta_unit *unit, gesta_value command)
{
    return gesta_emit(unit, open_member(unit, GESTA_AS(command, leave)->id), GESTA_EMPTY(closed));
}

static gesta_status on_pay(gesta_unit *unit, gesta_value command)
{
    const struct pay *c = GESTA_AS(command, pay);
    const struct wallet *wallet = NULL;
    if (!gesta_id_is_nil(c->from)) {
        wallet = gesta_get(unit, &wallet_type, c->from);
        if (wallet->balance < c->amount)
            return gesta_refuse(unit, &no_funds);
        gesta_emit(unit, wallet, GESTA_VALUE(moved, .amount = -c->amount));
    }
    if (!gesta_id_is_nil(c->to)) {
        wallet = gesta_get(unit, &wallet_type, c->to);
        gesta_emit(unit, wallet, GESTA_VALUE(moved, .amount = c->amount));
    }
    return gesta_reply(unit, (gesta_value){&wallet_type, wallet});
}

static gesta_status on_script(gesta_unit *unit, gesta_value command)
{
    const struct script_call *call = GESTA_AS(command, script)->call.data;
    return call->function(unit, call->argument);
}

gesta_domain *club_without_sets(void)
{
    gesta_domain *domain = gesta_domain_new(NULL);
    gesta_aggregate(domain, &member_type, apply_member,
                    GESTA_TYPES(&joined_type, &renamed_type, &aliased_type, &unaliased_type,
                                &readdressed_type, &closed_type));
    gesta_aggregate(domain, &wallet_type, apply_wallet, GESTA_TYPES(&moved_type));
    gesta_on_command(domain, &join_type, on_join);
    gesta_on_command(domain, &rename_type, on_rename);
    gesta_on_command(domain, &swap_type, on_swap);
    gesta_on_command(domain, &move_type, on_move);
    gesta_on_command(domain, &leave_type, on_leave);
    gesta_on_command(domain, &pay_type, on_pay);
    gesta_on_command(domain, &script_type, on_script);
    gesta_reply_type(domain, &wallet_type);
    return domain;
}

gesta_domain *club_new(void)
{
    gesta_domain *domain = club_without_sets();
    gesta_constraint(domain, &member_type, &unique_login_type, &login_taken);
    gesta_constraint(domain, &member_type, &unique_email_type, &email_taken);
    gesta_index(domain, &member_type, &by_team_type);
    const gesta_type *const *events =
        GESTA_TYPES(&joined_type, &renamed_type, &aliased_type, &unaliased_type, &closed_type);
    for (; *events; events++)
        gesta_on_event(domain, &member_type, *events, keep_logins);
    gesta_on_state(domain, &member_type, other_keys,
                   GESTA_TYPES(&unique_email_type, &by_team_type));
    return domain;
}
