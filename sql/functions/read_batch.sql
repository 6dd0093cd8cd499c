-- Answers many readers from one snapshot. Arrays with one prefix are the columns of one list, NULL
-- when it is empty, and `item` is a place in that list. By `part`, a row is
--
--     1 a snapshot   newer than the stream's `after`, and of its shape; `answer` is the checksum
--     2 an event     from `after`, or the snapshot, on. The event at that very version comes
--                    without its data, for the reader to check that it has the same past.
--     3 a held key   `id` is the hash
--     4 a look-up
--
-- Snapshots stop at the first to reach max_bytes, and with them the streams. Events stop at
-- max_rows, or at the first to reach max_bytes. The reader asks again for the rest.
--
-- The planner's settings leave one way to run each query, so that a plan cached while the tables
-- were empty is still right when they are large.
CREATE OR REPLACE FUNCTION read_batch(
    store uuid, max_rows int, max_bytes int,
    stream_type text[], stream_id uuid[], stream_after bigint[], stream_limit int[],
    stream_shape uuid[],
    held_code int[], held_id uuid[], held_unique boolean[],
    look_kind int[], look_code int[], look_hash uuid[], look_after uuid[], look_limit int[])
RETURNS TABLE (part int, item int, version bigint, id uuid, "position" bigint,
               recorded_at timestamptz, type text, data json, metadata json, answer bytea)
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
BEGIN
    IF stream_shape IS NOT NULL THEN
        part := 1;
        FOR item, version, id, data, answer IN
            SELECT s.item, p.version, p.head, p.state, uuid_send(p.checksum)
            FROM (SELECT generate_series(1, streams) AS item, unnest(stream_type) AS type,
                         unnest(stream_id) AS id, unnest(stream_after) AS after,
                         unnest(stream_shape) AS shape) s,
                 LATERAL (SELECT * FROM snapshot p
                          WHERE p.aggregate_id = s.id AND p.aggregate_type = s.type
                            AND p.shape = s.shape AND p.version > s.after OFFSET 0) p
        LOOP
            RETURN NEXT;
            stream_after[item] := version;
            bytes := bytes + octet_length(data::text);
            IF bytes >= max_bytes THEN
                streams := item;
                EXIT;
            END IF;
        END LOOP;
    END IF;

    IF stream_id IS NOT NULL THEN
        RETURN QUERY
        SELECT 2, e.item, e.version, e.id, e.position, e.recorded_at, e.type, e.data, e.metadata,
               NULL::bytea
        FROM (SELECT s.item, e.*, sum(e.size) OVER (ROWS UNBOUNDED PRECEDING) AS bytes_so_far
              FROM (SELECT generate_series(1, streams) AS item, unnest(stream_type) AS type,
                           unnest(stream_id) AS id, unnest(stream_after) AS after,
                           unnest(stream_limit) AS most) s,
                   LATERAL (SELECT e.version, e.id, e.position, e.recorded_at, e.type,
                                   CASE WHEN e.version > s.after THEN e.data END AS data,
                                   CASE WHEN e.version > s.after THEN e.metadata END AS metadata,
                                   CASE WHEN e.version > s.after THEN e.size ELSE 0 END AS size
                            FROM event e
                            WHERE e.aggregate_id = s.id AND e.aggregate_type = s.type
                              AND e.version >= s.after
                            ORDER BY e.version LIMIT s.most) e
              WHERE s.item IS NOT NULL
              LIMIT max_rows) e
        WHERE e.bytes_so_far - e.size < max_bytes;
    END IF;

    IF held_id IS NOT NULL THEN
        RETURN QUERY
        SELECT 3, h.item, NULL::bigint, k.hash, NULL::bigint, NULL::timestamptz, NULL::text,
               NULL::json, NULL::json, NULL::bytea
        FROM (SELECT generate_series(1, cardinality(held_id)) AS item, unnest(held_code) AS code,
                     unnest(held_id) AS id, unnest(held_unique) AS is_unique) h,
             LATERAL (SELECT c.hash FROM set_constraint c
                      WHERE h.is_unique AND c.code = h.code AND c.aggregate_id = h.id
                      UNION ALL
                      -- Asking for this order rules out a scan of the whole primary key.
                      (SELECT i.hash FROM set_secondary_index i
                       WHERE NOT h.is_unique AND i.code = ANY (ARRAY[h.code])
                         AND i.aggregate_id = h.id
                       ORDER BY i.code)
                      OFFSET 0) k;
    END IF;

    IF look_kind IS NOT NULL THEN
        RETURN QUERY
        SELECT 4, l.item, NULL::bigint, NULL::uuid, NULL::bigint, NULL::timestamptz, NULL::text,
               NULL::json, NULL::json, l.answer
        FROM look(store, look_kind, look_code, look_hash, look_after, look_limit) l;
    END IF;
END $$;
