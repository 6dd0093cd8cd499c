#include "bank.h"

atomic_bool bank_is_mended;

GESTA_TYPE(customer, "Customer", GESTA_FIELD(customer, name), GESTA_FIELD(customer, branch));
GESTA_TYPE(unique_name, "UniqueName", GESTA_KEY(unique_name, name, GESTA_FOLDED));
GESTA_TYPE(by_branch, "ByBranch", GESTA_KEY(by_branch, branch, GESTA_EXACT));
GESTA_TYPE(account, "Account", GESTA_FIELD(account, cents));
GESTA_TYPE(deposit, "Deposit", GESTA_FIELD(deposit, account), GESTA_FIELD(deposit, cents));
GESTA_TYPE(deposit_later, "DepositLater", GESTA_FIELD(deposit_later, account),
           GESTA_FIELD(deposit_later, cents));
GESTA_TYPE(payout, "Payout", GESTA_FIELD(payout, id), GESTA_FIELD(payout, from),
           GESTA_FIELD(payout, to), GESTA_FIELD(payout, cents));
GESTA_TYPE(enrol, "Enrol", GESTA_FIELD(enrol, id), GESTA_FIELD(enrol, name),
           GESTA_FIELD(enrol, branch));
GESTA_TYPE(approve, "Approve", GESTA_FIELD(approve, payout));
GESTA_TYPE(forget, "Forget", GESTA_FIELD(forget, customer));

struct enrolled {
    const char *name, *branch;
};
static GESTA_TYPE(enrolled, "Enrolled", GESTA_FIELD(enrolled, name, .personal = true),
                  GESTA_FIELD(enrolled, branch));

struct credited {
    int64_t cents;
};
static GESTA_TYPE(credited, "Credited", GESTA_FIELD(credited, cents));

static const gesta_reason name_taken = {"NameTaken", NULL};

static void apply_customer(void *state, gesta_value event, gesta_arena *arena)
{
    (void)arena;
    struct customer *customer = state;
    customer->name = GESTA_AS(event, enrolled)->name;
    customer->branch = GESTA_AS(event, enrolled)->branch;
}

static void apply_account(void *state, gesta_value event, gesta_arena *arena)
{
    (void)arena;
    ((struct account *)state)->cents += GESTA_AS(event, credited)->cents;
}

static gesta_status claim_keys(gesta_sets *sets, const gesta_event *event)
{
    const struct enrolled *enrolled = GESTA_AS(event->body, enrolled);
    gesta_set_insert(sets, GESTA_VALUE(unique_name, enrolled->name));
    return gesta_set_insert(sets, GESTA_VALUE(by_branch, enrolled->branch));
}

static gesta_status enrol(gesta_unit *unit, gesta_value command)
{
    const struct enrol *c = GESTA_AS(command, enrol);
    return gesta_emit(unit, gesta_create(unit, &customer_type, c->id),
                      GESTA_VALUE(enrolled, c->name, c->branch));
}

static gesta_status forget(gesta_unit *unit, gesta_value command)
{
    return gesta_forget(unit, GESTA_AS(command, forget)->customer);
}

static gesta_status credit(gesta_unit *unit, gesta_id id, int64_t cents)
{
    return gesta_emit(unit, gesta_get(unit, &account_type, id), GESTA_VALUE(credited, cents));
}

static gesta_status deposit(gesta_unit *unit, gesta_value command)
{
    const struct deposit *c = GESTA_AS(command, deposit);
    credit(unit, c->account, c->cents);
    return gesta_reply(unit,
                       (gesta_value){&account_type, gesta_get(unit, &account_type, c->account)});
}

static gesta_status deposit_later(gesta_unit *unit, gesta_value command)
{
    const struct deposit_later *c = GESTA_AS(command, deposit_later);
    const int64_t century_ms = INT64_C(3155760000000);
    return gesta_send(unit, GESTA_VALUE(deposit, c->account, c->cents),
                      &(gesta_schedule){.after_ms = century_ms, .name = "later"}, NULL);
}

static gesta_status take_out(gesta_unit *unit, const gesta_instance *saga)
{
    const struct payout *payout = GESTA_AS(saga->data, payout);
    return credit(unit, payout->from, -payout->cents);
}

static gesta_status pay_in(gesta_unit *unit, const gesta_instance *saga)
{
    const struct payout *payout = GESTA_AS(saga->data, payout);
    return credit(unit, payout->to, payout->cents);
}

static const gesta_step steps[] = {{.name = "debit", .run = take_out},
                                   {.name = "approval", .awaits = true},
                                   {.name = "credit", .run = pay_in}};
const gesta_saga payout_saga = {&payout_type, steps, 3};

static gesta_status start_payout(gesta_unit *unit, gesta_value command)
{
    return gesta_saga_start(unit, &payout_saga, GESTA_AS(command, payout)->id, command);
}

static gesta_status approve(gesta_unit *unit, gesta_value command)
{
    return gesta_saga_signal(unit, &payout_saga, GESTA_AS(command, approve)->payout, "approval",
                             NULL);
}

static gesta_status keep_ledger(gesta_unit *unit, const gesta_event *event)
{
    int64_t cents = GESTA_AS(event->body, credited)->cents;
    if (cents == UNLUCKY_CENTS && !bank_is_mended)
        return GESTA_FAILED;
    return gesta_sql(unit,
                     "INSERT INTO ledger VALUES ($1, $2)"
                     " ON CONFLICT (account) DO UPDATE SET cents = ledger.cents + $2",
                     GESTA_VALUE(deposit, event->aggregate_id, cents), 1, NULL);
}

gesta_domain *bank_new(void)
{
    gesta_domain *domain = gesta_domain_new(NULL);
    gesta_aggregate(domain, &customer_type, apply_customer, GESTA_TYPES(&enrolled_type));
    gesta_constraint(domain, &customer_type, &unique_name_type, &name_taken);
    gesta_index(domain, &customer_type, &by_branch_type);
    gesta_on_event(domain, &customer_type, &enrolled_type, claim_keys);
    gesta_on_command(domain, &enrol_type, enrol);
    gesta_on_command(domain, &forget_type, forget);

    gesta_aggregate(domain, &account_type, apply_account, GESTA_TYPES(&credited_type));
    gesta_on_command(domain, &deposit_type, deposit);
    gesta_reply_type(domain, &account_type);
    gesta_on_command(domain, &deposit_later_type, deposit_later);

    gesta_declare_saga(domain, &payout_saga);
    gesta_on_command(domain, &payout_type, start_payout);
    gesta_on_command(domain, &approve_type, approve);

    gesta_sql_setup(domain, "ledger",
                    "CREATE TABLE ledger (account uuid PRIMARY KEY, cents bigint NOT NULL)");
    gesta_subscribe(domain, &(gesta_subscription){.name = "ledger",
                                                  .listener = keep_ledger,
                                                  .aggregates = GESTA_TYPES(&account_type),
                                                  .tables = GESTA_NAMES("ledger"),
                                                  .attempts = 1,
                                                  .parks = true});
    return domain;
}

gesta_options bank_options(const char *dsn)
{
    return (gesta_options){.dsn = dsn,
                           .schema = "gesta",
                           .secret = {"the secret of the bank", 22},
                           .token_retention_s = INT32_MAX};
}
