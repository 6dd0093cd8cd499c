-- Answers many readers from one snapshot. Arrays with one prefix are the columns of one list, NULL
-- when it is empty, and `item` is a place in that list. By `part`, a row is
--
--     1     a snapshot  newer than the stream's `after`, and of its shape; `answer` is the checksum
--     NULL  an event    from `after`, or the snapshot, on; with its position and time if `whole`.
--                       The event at that very version comes without its data, for the reader to
--                       check that it has the same past. `answer` has its subjects' keys.
--     2     a held key  `id` is the hash
--     3     a look-up
--
-- Snapshots stop at the first to reach max_bytes, and with them the streams. Events stop at
-- max_rows, and those over 1 KiB stop at the first to reach max_bytes: what comes after that one
-- has holes, and is to be ignored. The reader asks again for the rest.
--
-- The planner's settings leave one way to run each query, so that a plan cached while the tables
-- were empty is still right when they are large.
CREATE OR REPLACE FUNCTION read_batch(
    library int, store uuid, max_rows int, max_bytes int, whole boolean,
    stream_type text[], stream_id uuid[], stream_after bigint[], stream_limit int[],
    stream_shape uuid[],
    held_code int[], held_id uuid[], held_unique boolean[],
    lookup_kind int[], lookup_code int[], lookup_hash uuid[], lookup_after uuid[], lookup_limit int[])
RETURNS TABLE (part int, item int, version bigint, id uuid, "position" bigint,
               recorded_at timestamptz, type text, data json, metadata json, origin json, answer bytea)
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET enable_sort = off
SET enable_memoize = off
SET jit = off
SET lock_timeout = '100ms'
AS $$
DECLARE
    streams int := cardinality(stream_id);
    bytes bigint := 0;
    snapped int[];
BEGIN
    IF library < oldest_library() THEN
        PERFORM check_library(library);
    END IF;
    IF stream_shape IS NOT NULL THEN
        snapped := ARRAY(
            SELECT i FROM generate_series(1, streams) i
            WHERE (SELECT p.shape = stream_shape[i] AND p.version > stream_after[i] FROM snapshot p
                   WHERE p.aggregate_id = stream_id[i] AND p.aggregate_type = stream_type[i]));
        FOREACH item IN ARRAY snapped LOOP
            SELECT 1 /* PART_SNAPSHOT */, p.version, p.head, p.state, uuid_send(p.checksum)
            INTO part, version, id, data, answer
            FROM snapshot p
            WHERE p.aggregate_id = stream_id[item] AND p.aggregate_type = stream_type[item];
            RETURN NEXT;
            stream_after[item] := version;
            bytes := bytes + octet_length(data::text);
            IF bytes >= max_bytes THEN
                streams := item;
                EXIT;
            END IF;
        END LOOP;
    END IF;

    -- The running sum is kept in a setting, since a window would slow every small event too.
    IF stream_id IS NOT NULL AND set_config('gesta.bytes', '0', true) = '0' THEN
        RETURN QUERY
        SELECT NULL::int, s.i, e.*
        FROM (SELECT i, stream_after[i] AS after FROM generate_series(1, streams) i OFFSET 0) s,
             LATERAL (SELECT e.version, e.id, CASE WHEN whole THEN e.position END,
                             CASE WHEN whole THEN e.recorded_at END, e.type,
                             CASE WHEN e.version > s.after THEN e.data END,
                             CASE WHEN e.version > s.after THEN e.metadata END,
                             CASE WHEN e.version > s.after THEN e.origin END,
                             CASE WHEN e.subjects IS NOT NULL THEN
                                 (SELECT string_agg(uuid_send(k.id) || k.key, '')
                                  FROM subject k WHERE k.id = ANY (e.subjects)) END
                      FROM event e
                      WHERE e.aggregate_id = stream_id[i] AND e.aggregate_type = stream_type[i]
                        AND e.version >= s.after
                        AND CASE WHEN e.size <= 1024 /* SMALL_EVENT_BYTES */ OR e.version = s.after THEN true
                                 ELSE set_config('gesta.bytes',
                                                 (current_setting('gesta.bytes')::bigint + e.size)::text,
                                                 true)::bigint - e.size < max_bytes END
                      ORDER BY e.version LIMIT stream_limit[i]) e
        LIMIT max_rows;
    END IF;

    IF held_id IS NOT NULL THEN
        RETURN QUERY
        SELECT 2 /* PART_HELD */, i, NULL::bigint,
               unnest(CASE WHEN held_unique[i]
                   THEN ARRAY(SELECT k.hash FROM set_constraint k
                              WHERE k.code = held_code[i] AND k.aggregate_id = held_id[i]
                              UNION ALL  -- those that it waits for, and may have to give up
                              SELECT k.hash FROM set_clash k
                              WHERE k.code = held_code[i] AND k.aggregate_id = held_id[i])
                   -- Asking for this order rules out a scan of the whole primary key.
                   ELSE ARRAY(SELECT k.hash FROM set_secondary_index k
                              WHERE k.code = ANY (ARRAY[held_code[i]]) AND k.aggregate_id = held_id[i]
                              ORDER BY k.code) END),
               NULL::bigint, NULL::timestamptz, NULL::text, NULL::json, NULL::json, NULL::json,
               NULL::bytea
        FROM generate_series(1, cardinality(held_id)) i;
    END IF;

    IF lookup_kind IS NOT NULL THEN
        RETURN QUERY
        SELECT 3 /* PART_LOOKUP */, l.item, NULL::bigint, NULL::uuid, NULL::bigint,
               NULL::timestamptz, NULL::text, NULL::json, NULL::json, NULL::json, l.answer
        FROM lookup(store, lookup_kind, lookup_code, lookup_hash, lookup_after, lookup_limit) l;
    END IF;
END $$;
