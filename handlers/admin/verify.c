/* `admin verify`. */
#include "handlers/admin/subcommands.h"

#include "domain/base/error.h"
#include "handlers/repair/inspect.h"
#include "handlers/sets/audit.h"

#include <inttypes.h>

struct verifier {
    struct admin *admin;
    struct inspection inspection;
    int64_t repeated; /* the audit's faults that the inspection has printed */
};

static void print_event_fault(void *context, const char *kind, const char *fault)
{
    const struct verifier *verifier = context;
    admin_print(verifier->admin->out, "%s: %s", kind, fault);
}

static bool was_printed(const struct verifier *verifier, const struct audit_finding *finding)
{
    return finding->kind == AUDIT_UNREADABLE && verifier->inspection.unreadable &&
           finding->failure->status == GESTA_INCOMPATIBLE && finding->failure->aggregate;
}

static void print_finding(void *context, const struct audit_finding *finding)
{
    static const char *const kinds[] = {[AUDIT_MISSING] = "missing",
                                        [AUDIT_MISHELD] = "misheld",
                                        [AUDIT_SURPLUS] = "surplus",
                                        [AUDIT_UNSETTLED] = "unsettled"};
    struct verifier *verifier = context;
    if (was_printed(verifier, finding)) {
        verifier->repeated++;
        return;
    }

    const struct admin *admin = verifier->admin;
    const char *type = finding->aggregate.type->name;
    gesta_id_text id = gesta_id_format(finding->aggregate.id);
    gesta_error holder = {0};
    if (finding->holder_type)
        error_set(&holder, GESTA_OK, ", which %s %s holds", finding->holder_type,
                  gesta_id_format(finding->holder).text);
    if (finding->kind == AUDIT_UNREADABLE)
        admin_print(admin->out, "unreadable: %s %s: %s", type, id.text, finding->failure->message);
    else if (finding->kind == AUDIT_UNFIT)
        admin_print(admin->out,
                    "unfit: %s: %s %s at version %" PRId64 " has a value that cannot be a key",
                    finding->key->name, type, id.text, finding->version);
    else
        admin_print(admin->out, "%s: %s: %s %s at version %" PRId64 " %s %s%s",
                    kinds[finding->kind], finding->key->name, type, id.text, finding->version,
                    finding->kind == AUDIT_SURPLUS ? "holds" : "wants",
                    gesta_id_format(finding->hash).text, holder.message);
}

static gesta_status inspect_events(struct verifier *verifier)
{
    struct admin *admin = verifier->admin;
    struct binding binding;
    gesta_status status = admin_open_raw(admin, &binding);
    if (!status)
        status = inspection_run(&verifier->inspection, admin->store, &binding, &admin->error);
    gesta_store_close(admin->store);
    admin->store = NULL;
    return status;
}

/* The events come first, since a bad one may be why the store does not open. */
int admin_verify(struct admin *admin)
{
    struct verifier verifier = {admin, .inspection = {print_event_fault, .context = &verifier}};
    if (inspect_events(&verifier))
        return admin_fail(admin, EXIT_FAILED);

    int64_t faults = verifier.inspection.faults;
    gesta_status status = admin_open_read_only(admin);
    if (status == GESTA_INCOMPATIBLE) {
        admin_print(admin->out, "unbuilt: the sets cannot be checked: %s", admin->error.message);
        admin_print(admin->out, "faults: %" PRId64 "; `admin backfill` lists any clashes",
                    faults + 1);
        return EXIT_FAULTS_FOUND;
    }

    struct audit audit = {print_finding, .context = &verifier};
    if (status || audit_run(&audit, admin->store, &admin->error))
        return admin_fail(admin, EXIT_FAILED);
    faults += audit.faults - verifier.repeated;
    if (audit.behind)
        admin_print(admin->out, "not checked, since an eventual set has yet to catch up: %" PRId64,
                    audit.behind);
    admin_print(admin->out,
                "sets: %zu, aggregates: %" PRId64 ", keys: %" PRId64 ", faults: %" PRId64,
                admin->domain->set_count, audit.aggregates, audit.keys, faults);
    return faults ? EXIT_FAULTS_FOUND : EXIT_OK;
}
