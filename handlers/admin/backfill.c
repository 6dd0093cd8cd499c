/* `admin backfill [--accept]`. */
#include "handlers/admin/subcommands.h"
#include "handlers/open.h"
#include "handlers/sets/faults.h"

#include <inttypes.h>

struct listing {
    struct admin *admin;
    int64_t clashes, others;
};

static bool print_progress(void *context, int64_t position, int64_t last)
{
    const struct listing *listing = context;
    return admin_progress(listing->admin, position, last);
}

static bool print_fault(void *context, const struct set_fault *fault)
{
    struct listing *listing = context;
    FILE *out = listing->admin->out;
    const char *set = fault->key->name;
    const char *type = fault->aggregate.type->name;
    gesta_id_text id = gesta_id_format(fault->aggregate.id);

    switch (fault->kind) {
    case FAULT_CLASH:
        admin_print(out, "clash: %s: %s %s and %s %s", set, fault->holder_type,
                    gesta_id_format(fault->holder.id).text, type, id.text);
        listing->clashes++;
        break;
    case FAULT_UNFIT:
        admin_print(out, "unfit: %s: %s %s has a value that cannot be a key", set, type, id.text);
        listing->others++;
        break;
    case FAULT_UNREADABLE:
        admin_print(out, "unreadable: %s: %s %s: %s", set, type, id.text, fault->cause);
        listing->others++;
        break;
    }
    return !ferror(out);
}

static void print_totals(const struct listing *listing, const char *advice)
{
    FILE *out = listing->admin->out;
    if (listing->others)
        admin_print(out, "clashes: %" PRId64 ", other faults: %" PRId64 "; %s", listing->clashes,
                    listing->others, advice);
    else
        admin_print(out, "clashes: %" PRId64 "; %s", listing->clashes, advice);
}

int admin_backfill(struct admin *admin)
{
    bool accepts = admin->count > 0;
    if (accepts && strcmp(admin->operands[0], "--accept") != 0)
        return admin_misuse(admin, "backfill takes only --accept");

    struct listing listing = {.admin = admin};
    struct set_options set_options = {.may_build = true,
                                      .may_enforce = accepts,
                                      .progress = print_progress,
                                      .visit_fault = print_fault,
                                      .context = &listing};
    admin->options.accept_faults = accepts;
    gesta_status status =
        open_store_with(admin->domain, &admin->options, set_options, &admin->store, &admin->error);

    bool has_faults = listing.clashes || listing.others;
    if (status == GESTA_INCOMPATIBLE && has_faults && !accepts) {
        print_totals(&listing, "put them right, and run this again");
        admin_print(admin->err, "if no program can open the store to do that, add --accept");
        return EXIT_FAULTS_FOUND;
    }
    if (status)
        return admin_fail(admin, EXIT_FAILED);

    if (has_faults)
        print_totals(&listing, "the sets are in force, so start this program and put them right");
    else
        admin_print(admin->out,
                    accepts ? "the sets are in force"
                            : "the sets are built; starting this program puts them in force");
    return EXIT_OK;
}
