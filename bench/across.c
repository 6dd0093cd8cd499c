/* An update in one store and a registration in another: as one transaction, and as a saga. */
#include "bench.h"

static gesta_store *stores[2];
static gesta_coordinator *coordinator;

static gesta_status register_abroad(gesta_unit *unit, const gesta_instance *instance)
{
    return domain_handle(unit, GESTA_VALUE(order, REGISTER, instance->id,
                                           .name = gesta_id_format(instance->id).text));
}

static const gesta_step steps[] = {{"here", .run = eventual_update_user},
                                   {"there", .run = register_abroad, .store = &stores[1]}};
static const gesta_saga saga = {&found_type, steps, sizeof steps / sizeof *steps};

void wire_across(gesta_domain *domain)
{
    gesta_declare_saga(domain, &saga);
}

void across_start(const struct plan *plan, gesta_store *store)
{
    struct plan abroad = *plan;
    abroad.options.schema = "abroad";
    stores[0] = store;
    stores[1] = open_store(&abroad);
    gesta_error error;
    if (!plan->workload->worker)
        must(gesta_coordinator_open(stores, 2, 0, &coordinator, &error), &error);
}

void across_stop(void)
{
    gesta_coordinator_close(coordinator);
    gesta_store_close(stores[1]);
}

uint64_t across_atomic(struct client *client, const struct op *op)
{
    (void)client;
    gesta_id id = gesta_id_new();
    gesta_id_text name = gesta_id_format(id);
    gesta_error error;
    const gesta_value commands[] = {{&order_type, &op->order},
                                    GESTA_VALUE(order, REGISTER, id, .name = name.text)};
    must(gesta_execute_together(coordinator, commands, NULL, NULL, &error), &error);
    return 1;
}

uint64_t across_sagas(struct client *client, const struct op *op)
{
    (void)op;
    return eventual_set_off(client, &saga);
}
