#include "tests/torture/check/model.h"

struct request model_share(const struct call *call, int store)
{
    struct request r = call->request;
    return r.kind == CROSS && store ? (struct request){r.op, CROSS, r.b, 0, -r.n} : r;
}

int model_reads(const struct request *r, int32_t look, int32_t accounts[MOST_READS])
{
    accounts[0] = r->kind == GREET ? look : r->a;
    accounts[1] = r->b;
    accounts[2] = partner_of(r->a);
    return r->kind == TRANSFER ? 3 : r->kind == SWAP || r->kind == AUDIT ? 2 : accounts[0] != 0;
}

static struct verdict does(char type, int32_t account, int32_t value)
{
    return (struct verdict){DONE, .changes = {{.type = type, .account = account, .value = value}}};
}

static struct verdict both(struct verdict first, struct verdict second)
{
    first.changes[1] = second.changes[0];
    return first;
}

static struct verdict only(enum outcome outcome)
{
    return (struct verdict){.outcome = outcome};
}

static struct verdict rule(const struct request *r, int32_t look, const struct account *states)
{
    const struct account *a = &states[0], *b = &states[1], *partner = &states[2];
    switch (r->kind) {
    case RENAME:
        return a->login == r->n ? only(DONE) : does('R', r->a, r->n);
    case SWAP:
        return a->login == b->login ? only(DONE)
                                    : both(does('R', r->a, b->login), does('R', r->b, a->login));
    case TRANSFER:
        return a->balance + partner->balance - r->n < -OVERDRAFT
                   ? only(TOO_POOR)
                   : both(does('P', r->a, -r->n), does('P', r->b, r->n));
    case CROSS:
        return r->n > 0 && a->balance - r->n < -OVERDRAFT ? only(TOO_POOR) : does('P', r->a, -r->n);
    case JOIN:
        return a->team == r->n ? only(DONE)
               : look < SEATS  ? does('J', r->a, r->n)
                               : only(TEAM_FULL);
    case GREET:
        return look ? does('T', look, 0) : only(NO_OWNER);
    case STAMP:
    case REMIT:
        return does('T', r->a, 0);
    default:
        return only(r->kind == SPOIL ? SPOILED : DONE);
    }
}

struct verdict model_decide(const struct request *request, int32_t look,
                            const struct account states[MOST_READS])
{
    int32_t accounts[MOST_READS];
    struct verdict verdict = rule(request, look, states);
    verdict.sight.look = look;
    for (int i = model_reads(request, look, accounts); i-- > 0;)
        verdict.sight.digest += digest_of(&states[i]);
    return verdict;
}
