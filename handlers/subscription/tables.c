#include "handlers/subscription/tables.h"

#include "domain/base/error.h"
#include "domain/model/subscription.h"
#include "domain/type/type.h"
#include "lib/db/tables.h"

gesta_status tables_set_up(gesta_store *store, bool may_migrate, gesta_error *error)
{
    const gesta_domain *domain = store->binding.domain;
    if (may_migrate)
        return db_run_setups(&store->target, domain->setups, domain->setup_count,
                             store_timeout_us(store, NULL), error);

    gesta_status status = GESTA_OK;
    for (size_t i = 0; !status && i < domain->setup_count; i++)
        status =
            db_check_setup(&store->db, &domain->setups[i], store_deadline_us(store, NULL), error);
    return status;
}

static bool has_tables(const gesta_domain *domain)
{
    for (size_t i = 0; i < domain->subscription_count; i++)
        if (domain->subscriptions[i]->given.tables)
            return true;
    return domain->setup_count > 0;
}

gesta_status tables_open(gesta_store *store, gesta_error *error)
{
    const gesta_domain *domain = store->binding.domain;
    if (!has_tables(domain))
        return GESTA_OK;

    gesta_status status = db_check_search_path(&store->db, store_deadline_us(store, NULL), error);
    for (size_t i = 0; !status && i < domain->subscription_count; i++) {
        const gesta_subscription *given = &domain->subscriptions[i]->given;
        if (!given->tables)
            continue;

        status = db_claim_tables(&store->db, given, AT_OPEN, store_deadline_us(store, NULL), error);
        if (status)
            error_wrap(error, status, "projection \"%s\"", given->name);
    }
    return status;
}

gesta_status gesta_table_assign(gesta_store *store, const char *table, const char *projection,
                                const gesta_call *call, gesta_error *error)
{
    error_clear(error);
    gesta_status status = type_check_name("a table", table ? table : "", error);
    if (!status && projection)
        status = type_check_name("a projection", projection, error);
    if (!status)
        status = store_refuse_transaction(call, "gesta_table_assign()", error);
    if (status)
        return status;

    return db_assign_table(&store->db, table, projection, store_deadline_us(store, call), error);
}
