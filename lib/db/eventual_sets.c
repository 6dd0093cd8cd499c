#include "lib/db/eventual_sets.h"

#include "lib/db/call.h"

gesta_status db_stage_key_change(gesta_unit *unit, const struct change_key *key, gesta_id aggregate,
                                 gesta_id loser)
{
    return db_stage(unit,
                    CALL("move_key", NUMBER(key->change), NUMBER(key->code),
                         gesta_id_format(key->hash).text, gesta_id_format(aggregate).text,
                         ID_OR_NULL(loser)),
                    1);
}

gesta_status db_stage_keep_keys(gesta_unit *unit, int32_t set_code, gesta_id aggregate,
                                const gesta_id *kept, size_t count)
{
    const char *hashes = id_array(&unit->arena, kept, count);
    if (!hashes)
        return unit_accept(unit, GESTA_OK, "");
    return db_stage(
        unit, CALL("keep_keys", NUMBER(set_code), gesta_id_format(aggregate).text, hashes), 1);
}
