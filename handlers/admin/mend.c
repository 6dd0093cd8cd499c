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
struct sought {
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

static gesta_status check_event(const struct sought *sought, const gesta_record *record,
                                gesta_error *error)
{
    gesta_arena arena = {0};
    gesta_value event;
    gesta_status status =
        replay_decode(sought->binding, &arena, sought->type, record, &event, error);
    arena_free(&arena);
    if (status || !sought->has_ended || erasure_is_event(record->type) ||
        is_final(sought->type, record->type))
        return status;
    return error_set(error, GESTA_INVALID, "it follows a final event, so it can only repeat that");
}

static bool look_at(void *context, const gesta_record *record)
{
    struct sought *sought = context;
    if (!gesta_id_equal(record->id, sought->id)) {
        sought->has_ended |= is_final(sought->type, record->type);
        return true;
    }

    gesta_error fault;
    gesta_status status = check_event(sought, record, &fault);
    sought->version = record->version;
    sought->is_sound = status != GESTA_INVALID && status != GESTA_INCOMPATIBLE;
    return false;
}

static gesta_status replace(struct mender *mender, const struct sought *sought, gesta_record record,
                            gesta_error *error)
{
    struct rewrite rewrite;
    rewrite_init(&rewrite, mender->admin->store, &mender->binding);
    record.version = sought->version;
    gesta_status status = rewrite_seal(&rewrite, &record, error);
    if (!status && !(status = check_event(sought, &record, error))) {
        rewrite_stage(&rewrite, &record);
        rewrite_note_change(&rewrite, &record, (gesta_id){0});
        status = rewrite_commit(&rewrite, error);
    }
    rewrite_free(&rewrite);
    return status;
}

static gesta_status mend(struct mender *mender, gesta_record record, gesta_error *error)
{
    struct sought sought = {
        .binding = &mender->binding,
        .type = domain_aggregate_named(mender->admin->domain, record.aggregate_type),
        .id = record.id};
    gesta_status status = imported_check(&record, error);
    if (status)
        return status;
    if (!sought.type || erasure_is_event(record.type)) {
        mender->unchanged++;
        return GESTA_OK;
    }

    if ((status = gesta_raw_read(mender->admin->store, record.aggregate_type, record.aggregate_id,
                                 0, NULL, look_at, &sought, error)))
        return status;
    if (!sought.version)
        return error_set(error, GESTA_INVALID, "%s %s has no event with this id",
                         record.aggregate_type, gesta_id_format(record.aggregate_id).text);
    if (sought.is_sound) {
        mender->unchanged++;
        return GESTA_OK;
    }

    record.keys = (gesta_bytes){0}; /* those of the store count */
    status = replace(mender, &sought, record, error);
    mender->mended += !status;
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
    admin_say(admin->out, "mended: %" PRId64 ", left as they are, since they are sound: %" PRId64,
              mender.mended, mender.unchanged);
    if (mender.mended)
        admin_say(admin->out, "start the programs again, which builds their sets, and rebuild the "
                              "projections at flush");
    if (mender.place)
        status = error_wrap(&admin->error, admin->error.status, "%s %" PRId64, mender.input.unit,
                            mender.place);
    else
        error_copy(&admin->error, &error);
    if (!status)
        return EXIT_OK;
    return admin_fail(admin, status == GESTA_INVALID || status == GESTA_INCOMPATIBLE
                                 ? EXIT_FOUND_WANTING
                                 : EXIT_FAILED);
}
