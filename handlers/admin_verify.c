/* `admin verify`. */
#include "handlers/admin.h"

#include "domain/error.h"
#include "handlers/audit.h"

#include <inttypes.h>

static void tell_finding(void *context, const struct audit_finding *finding)
{
    static const char *const kinds[] = {[AUDIT_MISSING] = "missing",
                                        [AUDIT_MISHELD] = "misheld",
                                        [AUDIT_SURPLUS] = "surplus",
                                        [AUDIT_UNSETTLED] = "unsettled"};
    const struct admin *admin = context;
    const char *type = finding->aggregate.type->name;
    gesta_id_text id = gesta_id_format(finding->aggregate.id);
    gesta_error holder = {0};
    if (finding->holder_type)
        error_set(&holder, GESTA_OK, ", which %s %s holds", finding->holder_type,
                  gesta_id_format(finding->holder).text);
    if (finding->kind == AUDIT_UNREADABLE)
        admin_say(admin->out, "unreadable: %s %s: %s", type, id.text, finding->failure->message);
    else if (finding->kind == AUDIT_UNFIT)
        admin_say(admin->out,
                  "unfit: %s: %s %s at version %" PRId64 " has a value that cannot be a key",
                  finding->key->name, type, id.text, finding->version);
    else
        admin_say(admin->out, "%s: %s: %s %s at version %" PRId64 " %s %s%s", kinds[finding->kind],
                  finding->key->name, type, id.text, finding->version,
                  finding->kind == AUDIT_SURPLUS ? "holds" : "wants",
                  gesta_id_format(finding->hash).text, holder.message);
}

int admin_verify(struct admin *admin)
{
    struct audit audit = {tell_finding, .context = admin};
    if (admin_open(admin) || audit_run(&audit, admin->store, &admin->error))
        return admin_fail(admin, EXIT_FAILED);
    if (audit.behind)
        admin_say(admin->out, "not checked, since an eventual set has yet to catch up: %" PRId64,
                  audit.behind);
    admin_say(admin->out, "sets: %zu, aggregates: %" PRId64 ", keys: %" PRId64 ", faults: %" PRId64,
              admin->domain->set_count, audit.aggregates, audit.keys, audit.faults);
    return audit.faults ? EXIT_FOUND_WANTING : EXIT_OK;
}
