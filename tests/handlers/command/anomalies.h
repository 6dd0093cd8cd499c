/* Pairs of commands for write skew and phantoms. Each side reads what the other writes, and is
 * refused if the other has committed. */
#ifndef TESTS_HANDLERS_COMMAND_ANOMALIES_H
#define TESTS_HANDLERS_COMMAND_ANOMALIES_H

#include "tests/support/club.h"

/* Sides are 1 and 2. Wallets 1 and 2 exist, and members 1 and 2, "a" and "b" of the team "duty". */
typedef gesta_status anomaly(gesta_unit *unit, uint64_t side);

static const gesta_reason too_late = {"TooLate", NULL};
static const char *const logins[] = {NULL, "a", "b"};
static const char *const new_names[] = {NULL, "x", "y"};

static gesta_status pay_if(gesta_unit *unit, bool allowed, uint64_t wallet)
{
    const struct wallet *state = gesta_get(unit, &wallet_type, nth(wallet));
    return allowed ? gesta_emit(unit, state, GESTA_VALUE(moved, .amount = -1))
                   : gesta_refuse(unit, &too_late);
}

static gesta_status join_if(gesta_unit *unit, bool allowed, uint64_t side, const char *team)
{
    const struct member *member = gesta_create(unit, &member_type, nth(10 + side));
    return allowed ? gesta_emit(unit, member, GESTA_VALUE(joined, new_names[side], .team = team))
                   : gesta_refuse(unit, &too_late);
}

static gesta_status leave_if(gesta_unit *unit, bool allowed, uint64_t side)
{
    const struct member *member = gesta_load(unit, &member_type, nth(side));
    return allowed ? gesta_emit(unit, member, GESTA_EMPTY(closed)) : gesta_refuse(unit, &too_late);
}

static bool has_funds(gesta_unit *unit, uint64_t wallet)
{
    return ((const struct wallet *)gesta_load(unit, &wallet_type, nth(wallet)))->balance > 0;
}

static gesta_status other_is_unspent(gesta_unit *unit, uint64_t side)
{
    return pay_if(unit, has_funds(unit, 3 - side), side);
}

static gesta_status other_is_absent(gesta_unit *unit, uint64_t side)
{
    const struct wallet *other = gesta_get(unit, &wallet_type, nth(13 - side));
    return pay_if(unit, gesta_version(unit, other) == 0, 10 + side);
}

static gesta_status other_login_is_free(gesta_unit *unit, uint64_t side)
{
    return join_if(unit, !gesta_owner(unit, LOGIN(new_names[3 - side])).type, side, NULL);
}

static gesta_status other_login_is_held(gesta_unit *unit, uint64_t side)
{
    return leave_if(unit, gesta_owner(unit, LOGIN(logins[3 - side])).type, side);
}

static gesta_status team_has_room(gesta_unit *unit, uint64_t side)
{
    return join_if(unit, gesta_count(unit, TEAM("duty")) < 3, side, "duty");
}

static gesta_status other_team_is_empty(gesta_unit *unit, uint64_t side)
{
    return join_if(unit, !gesta_count(unit, TEAM(new_names[3 - side])), side, new_names[side]);
}

static gesta_status another_stays_on_duty(gesta_unit *unit, uint64_t side)
{
    return leave_if(unit, gesta_count(unit, TEAM("duty")) > 1, side);
}

static gesta_status next_page_is_empty(gesta_unit *unit, uint64_t side)
{
    gesta_id id;
    return join_if(unit, !gesta_members(unit, TEAM("duty"), nth(2), &id, 1), side, "duty");
}

static gesta_status other_is_on_the_page(gesta_unit *unit, uint64_t side)
{
    gesta_id id = {0};
    gesta_members(unit, TEAM("duty"), nth(2 - side), &id, 1);
    return leave_if(unit, gesta_id_equal(id, nth(3 - side)), side);
}

/* The side that enters the index never looks at it. */
static gesta_status count_against_wallet(gesta_unit *unit, uint64_t side)
{
    return side == 1 ? pay_if(unit, gesta_count(unit, TEAM("duty")) == 2, 1)
                     : join_if(unit, has_funds(unit, 1), side, "duty");
}

static gesta_status owner_against_wallet(gesta_unit *unit, uint64_t side)
{
    return side == 1 ? pay_if(unit, !gesta_owner(unit, LOGIN(new_names[2])).type, 1)
                     : join_if(unit, has_funds(unit, 1), side, NULL);
}

/* clang-format off */
#define ANOMALY(name) {#name, name}
static const struct {
    const char *name;
    anomaly *decide;
} anomalies[] = {
    ANOMALY(other_is_unspent), ANOMALY(other_is_absent),
    ANOMALY(other_login_is_free), ANOMALY(other_login_is_held),
    ANOMALY(team_has_room), ANOMALY(other_team_is_empty), ANOMALY(another_stays_on_duty),
    ANOMALY(next_page_is_empty), ANOMALY(other_is_on_the_page),
    ANOMALY(count_against_wallet), ANOMALY(owner_against_wallet)};
/* clang-format on */

#endif
