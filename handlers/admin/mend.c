/* `admin mend`: replaces stored events that the domain cannot take, as a raw import may have left
 * them. It works on a store that the program cannot open, since such an event may be why. */
#include "handlers/admin/subcommands.h"

#include "domain/base/error.h"
#include "domain/import/imported.h"
#include "domain/model/erasure.h"
#include "domain/model/upcast.h"
#include "handlers/repair/rewrite.h"

#include <gesta/cloudevents.h>

#include <inttypes.h>

struct mender {
    struct admin *admin;
    struct binding binding;
    gesta_input input;
    int64_t mended, unchanged;
    int64_t place; /* of the line at fault, or 0 */
};

/* The stored event that a line stands for. */
struct original {
    const struct binding *binding;
    const struct aggregate_type *type;
    gesta_id id;
    bool has_ended;  /* the aggregate, before it */
    int64_t version; /* 0 until it is found */
    bool is_sound;
};

static bool is_final(const struct aggregate_type *type, const char *stored_name)
{
    const char *successor = upcast_successor(type, stored_name);
    const struct event_rule *rule =
        aggregate_type_event_named(type, successor ? successor : stored_name);
    return rule && rule->final;
}

static gesta_status check_event(const struct original *original, const gesta_record *record,
                                gesta_error *error)
{
    gesta_arena arena = {0};
    gesta_value event;
    gesta_status status =
        replay_decode(original->binding, &arena, original->type, record, &event, error);
    arena_free(&arena);
    if (status || !original->has_ended || erasure_is_event(record->type) ||
        is_final(original->type, record->type))
        return status;
    return error_set(error, GESTA_INVALID, "it follows a final event, so it can only repeat that");
}

static bool find_original(void *context, const gesta_record *record)
{
    struct original *original = context;
    if (!gesta_id_equal(record->id, original->id)) {
        original->has_ended |= is_final(original->type, record->type);
        return true;
    }

    gesta_error fault;
    gesta_status status = check_event(original, record, &fault);
    original->version = record->version;
    original->is_sound = status != GESTA_INVALID && status != GESTA_INCOMPATIBLE;
    return false;
}

static gesta_status replace(struct mender *mender, const struct original *original,
                            gesta_record record, gesta_error *error)
{
    struct rewrite rewrite;
    rewrite_init(&rewrite, mender->admin->store, &mender->binding);
    record.version = original->version;
    gesta_status status = rewrite_encrypt(&rewrite, &record, error);
    if (!status)
        status = check_event(original, &record, error);
    if (!status) {
        rewrite_stage(&rewrite, &record);
        rewrite_note_change(&rewrite, &record, (gesta_id){0});
        status = rewrite_commit(&rewrite, error);
    }
    rewrite_free(&rewrite);
    return status;
}

static gesta_status mend(struct mender *mender, gesta_record record, gesta_error *error)
{
    struct original original = {
        .binding = &mender->binding,
        .type = domain_aggregate_named(mender->admin->domain, record.aggregate_type),
        .id = record.id};
    gesta_status status = imported_check(&record, error);
    if (status)
        return status;
    if (!original.type || erasure_is_event(record.type)) {
        mender->unchanged++;
        return GESTA_OK;
    }

    status = gesta_raw_read(mender->admin->store, record.aggregate_type, record.aggregate_id, 0,
                            NULL, find_original, &original, error);
    if (status)
        return status;
    if (!original.version)
        return error_set(error, GESTA_INVALID, "%s %s has no event with this id",
                         record.aggregate_type, gesta_id_format(record.aggregate_id).text);
    if (original.is_sound) {
        mender->unchanged++;
        return GESTA_OK;
    }

    record.keys = (gesta_bytes){0}; /* those of the store count */
    status = replace(mender, &original, record, error);
    if (!status)
        mender->mended++;
    return status;
}

static bool take_record(void *context, const gesta_record *record)
{
    struct mender *mender = context;
    if (mend(mender, *record, &mender->admin->error))
        mender->place = record->position;
    return !mender->place;
}

int admin_mend(struct admin *admin)
{
    struct mender mender = {
        admin, .input = {.path = admin->count ? admin->operands[0] : "-", .leave_work = true}};
    if (!admin_may_read(admin, mender.input.path))
        return EXIT_USAGE;
    if (admin_open_raw(admin, &mender.binding))
        return admin_fail(admin, EXIT_FAILED);

    gesta_error error;
    gesta_status status = gesta_cloudevents_read(&mender.input, take_record, &mender, &error);
    admin_print(admin->out, "mended: %" PRId64 ", left as they are, since they are sound: %" PRId64,
                mender.mended, mender.unchanged);
    if (mender.mended)
        admin_print(admin->out,
                    "start the programs again, which builds their sets, and rebuild the "
                    "projections at flush");
    if (mender.place)
        status = error_wrap(&admin->error, admin->error.status, "%s %" PRId64, mender.input.unit,
                            mender.place);
    else
        error_copy(&admin->error, &error);
    if (!status)
        return EXIT_OK;
    return admin_fail(admin, status == GESTA_INVALID || status == GESTA_INCOMPATIBLE
                                 ? EXIT_FAULTS_FOUND
                                 : EXIT_FAILED);
}
