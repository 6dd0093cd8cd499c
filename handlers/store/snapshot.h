/* Snapshots: a state as JSON, saved in the background and used only if it proves sound. */
#ifndef HANDLERS_STORE_SNAPSHOT_H
#define HANDLERS_STORE_SNAPSHOT_H

#include "domain/model/replay.h"
#include "lib/engine/engine.h"
#include "lib/ops/read.h"

/* Does nothing for a state that JSON would not bring back whole. */
void snapshot_save(struct engine *engine, const struct aggregate *aggregate);

/* Starts a replay from a stream's snapshot. False, with the replay untouched, if the snapshot is
 * damaged or belongs to another past. */
bool snapshot_restore(const struct aggregate_type *type, const struct stream_need *stream,
                      struct replay *replay);

#endif
