/* `admin backfill [--accept]`. */
#include "handlers/admin/subcommands.h"
#include "handlers/sets/faults.h"
#include "handlers/sets/register.h"

#include <inttypes.h>

struct listing {
    struct admin *admin;
    int64_t clashes, others;
};

static bool tell_progress(void *context, int64_t position, int64_t last)
{
    const struct listing *listing = context;
    return admin_progress(listing->admin, position, last);
}

static bool tell_fault(void *context, const struct set_fault *fault)
{
    struct listing *listing = context;
    FILE *out = listing->admin->out;
    const char *set = fault->key->name;
    const char *type = fault->aggregate.type->name;
    gesta_id_text id = gesta_id_format(fault->aggregate.id);

    switch (fault->kind) {
    case FAULT_CLASH:
        admin_say(out, "clash: %s: %s %s and %s %s", set, fault->holder_type,
                  gesta_id_format(fault->holder.id).text, type, id.text);
        listing->clashes++;
        break;
    case FAULT_UNFIT:
        admin_say(out, "unfit: %s: %s %s has a value that cannot be a key", set, type, id.text);
        listing->others++;
        break;
    case FAULT_UNREADABLE:
        admin_say(out, "unreadable: %s: %s %s: %s", set, type, id.text, fault->cause);
        listing->others++;
        break;
    }
    return !ferror(out);
}

static void tell_totals(const struct listing *listing, const char *advice)
{
    FILE *out = listing->admin->out;
    if (listing->others)
        admin_say(out, "clashes: %" PRId64 ", other faults: %" PRId64 "; %s", listing->clashes,
                  listing->others, advice);
    else
        admin_say(out, "clashes: %" PRId64 "; %s", listing->clashes, advice);
}

int admin_backfill(struct admin *admin)
{
    bool accepts = admin->count > 0;
    if (accepts && strcmp(admin->operands[0], "--accept") != 0)
        return admin_misuse(admin, "backfill takes only --accept");

    struct listing listing = {.admin = admin};
    struct set_wishes set_options = {.may_build = true,
                                     .may_enforce = accepts,
                                     .progress = tell_progress,
                                     .visit_fault = tell_fault,
                                     .context = &listing};
    admin->options.accept_faults = accepts;
    gesta_status status =
        open_store_with(admin->domain, &admin->options, set_options, &admin->store, &admin->error);

    bool has_faults = listing.clashes || listing.others;
    if (status == GESTA_INCOMPATIBLE && has_faults && !accepts) {
        tell_totals(&listing, "put them right, and run this again");
        admin_say(admin->err, "if no program can open the store to do that, add --accept");
        return EXIT_FOUND_WANTING;
    }
    if (status)
        return admin_fail(admin, EXIT_FAILED);

    if (has_faults)
        tell_totals(&listing, "the sets are in force, so start this program and put them right");
    else
        admin_say(admin->out, accepts
                                  ? "the sets are in force"
                                  : "the sets are built; starting this program puts them in force");
    return EXIT_OK;
}
