#include "handlers/store/snapshot.h"

#include "domain/type/value.h"

#include <endian.h>
#include <sodium.h>

enum {
    LARGEST_SNAPSHOT_BYTES = 16 << 20,
    SAVE_TIMEOUT_US = 20000000
};

static gesta_id checksum_of(const struct snapshot *snapshot)
{
    uint64_t version = htobe64((uint64_t)snapshot->version);
    gesta_id sum;
    crypto_generichash_state hash;
    crypto_generichash_init(&hash, NULL, 0, sizeof sum);
    crypto_generichash_update(&hash, snapshot->shape.bytes, sizeof snapshot->shape);
    crypto_generichash_update(&hash, snapshot->head.bytes, sizeof snapshot->head);
    crypto_generichash_update(&hash, (const uint8_t *)&version, sizeof version);
    crypto_generichash_update(&hash, (const uint8_t *)snapshot->state.text, snapshot->state.size);
    crypto_generichash_final(&hash, sum.bytes, sizeof sum);
    return sum;
}

void snapshot_save(struct engine *engine, const struct aggregate *aggregate)
{
    gesta_value state = {aggregate->type->state, aggregate->state};
    struct job *job = value_is_covered(state) ? job_new(&snapshot_operation) : NULL;
    if (!job)
        return;
    job->timeout_us = SAVE_TIMEOUT_US;
    *snapshot_of(job) = (struct snapshot){.type = state.type->name,
                                          .id = aggregate->id,
                                          .version = aggregate->version,
                                          .head = aggregate->head,
                                          .shape = aggregate->type->shape};
    if (json_encode(&job->arena, state, JSON_STATE, LARGEST_SNAPSHOT_BYTES,
                    &snapshot_of(job)->state, NULL)) {
        job_free(job);
        return;
    }
    snapshot_of(job)->checksum = checksum_of(snapshot_of(job));
    engine_wake(engine, engine_submit(engine, job));
}

bool snapshot_restore(const struct aggregate_type *type, const struct stream_need *stream,
                      struct replay *replay)
{
    const struct snapshot *snapshot = &stream->snapshot;
    if (!gesta_id_equal(stream->anchor, snapshot->head) ||
        !gesta_id_equal(snapshot->checksum, checksum_of(snapshot)))
        return false;

    gesta_arena arena = {0};
    void *state = NULL;
    bool restored =
        !json_decode(&arena, type->state, snapshot->state, JSON_STATE, &state, NULL) &&
        !replay_start(replay, type, stream->id,
                      &(struct aggregate){
                          .version = snapshot->version, .head = snapshot->head, .state = state},
                      NULL);
    arena_free(&arena);
    return restored;
}
