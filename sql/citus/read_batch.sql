-- As functions/read/read_batch.sql, with a query for each stream, which Citus sends to its one shard.
DO $citus$ BEGIN IF (SELECT distributed FROM gesta_store) THEN

CREATE OR REPLACE FUNCTION read_batch(
    library int, store uuid, max_rows int, max_bytes int, whole boolean,
    stream_type text[], stream_id uuid[], stream_after bigint[], stream_limit int[],
    stream_shape uuid[],
    held_code int[], held_id uuid[], held_unique boolean[],
    lookup_kind int[], lookup_code int[], lookup_hash uuid[], lookup_after uuid[], lookup_limit int[])
RETURNS TABLE (part int, item int, version bigint, id uuid, "position" bigint,
               recorded_at timestamptz, type text, data json, metadata json, origin json, answer bytea)
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET enable_seqscan = off
SET jit = off
SET lock_timeout = '100ms'
AS $$
DECLARE
    streams int := coalesce(cardinality(stream_id), 0);
    bytes bigint := 0;
    stream record;
    r record;
BEGIN
    IF library < oldest_library() THEN
        PERFORM check_library(library);
    END IF;
    PERFORM read_shards(still => streams + coalesce(cardinality(held_id), 0)
                                         + coalesce(cardinality(lookup_kind), 0) > 1);
    FOR i IN 1 .. coalesce(cardinality(stream_shape), 0) LOOP
        SELECT 1 /* PART_SNAPSHOT */, i, p.version, p.head, p.state, uuid_send(p.checksum)
        INTO part, item, version, id, data, answer FROM snapshot p
        WHERE p.aggregate_id = stream_id[i] AND p.aggregate_type = stream_type[i]
          AND p.shape = stream_shape[i] AND p.version > stream_after[i];
        CONTINUE WHEN NOT FOUND;
        RETURN NEXT;
        stream_after[i] := version;
        bytes := bytes + octet_length(data::text);
        IF bytes >= max_bytes THEN
            streams := i;
            EXIT;
        END IF;
    END LOOP;

    part := NULL;
    FOR stream IN SELECT i, stream_type[i] AS type, stream_id[i] AS id, stream_after[i] AS after
                  FROM generate_series(1, streams) i LOOP
        EXIT WHEN max_rows = 0 OR max_bytes <= 0;
        item := stream.i;
        FOR r IN
            SELECT e.version, e.id, e.position, e.recorded_at, e.type, e.subjects, e.weight,
                   CASE WHEN e.version > stream.after THEN e.data END AS data,
                   CASE WHEN e.version > stream.after THEN e.metadata END AS metadata,
                   CASE WHEN e.version > stream.after THEN e.origin END AS origin
            FROM (SELECT e.*, sum(e.weight) OVER (ORDER BY e.version) AS so_far
                  FROM (SELECT e.*, CASE WHEN e.size > 1024 /* SMALL_EVENT_BYTES */
                                          AND e.version > stream.after
                                         THEN e.size ELSE 0 END AS weight
                        FROM event e
                        WHERE e.aggregate_id = stream.id AND e.aggregate_type = stream.type
                          AND e.version >= stream.after
                        ORDER BY e.version LIMIT least(stream_limit[item], max_rows)) e) e
            WHERE e.so_far - e.weight < max_bytes ORDER BY e.version
        LOOP
            SELECT r.version, r.id, r.position, r.recorded_at, r.type, r.data, r.metadata, r.origin,
                   CASE WHEN r.subjects IS NOT NULL THEN
                       (SELECT string_agg(uuid_send(k.id) || k.key, '')
                        FROM subject k WHERE k.id = ANY (r.subjects)) END
            INTO version, id, "position", recorded_at, type, data, metadata, origin, answer;
            RETURN NEXT;
            max_rows := max_rows - 1;
            max_bytes := max_bytes - r.weight;
        END LOOP;
    END LOOP;

    -- Set rows lie by hash, so every shard is asked for an aggregate's.
    IF held_id IS NOT NULL THEN
        SELECT array_agg(k.code) AS codes, array_agg(k.aggregate_id) AS ids, array_agg(k.hash) AS hashes
        INTO r FROM (SELECT * FROM set_constraint UNION ALL SELECT * FROM set_secondary_index) k
        WHERE k.code = ANY (held_code) AND k.aggregate_id = ANY (held_id);
        RETURN QUERY
        SELECT 2 /* PART_HELD */, i, NULL::bigint, k.hash, NULL::bigint, NULL::timestamptz,
               NULL::text, NULL::json, NULL::json, NULL::json, NULL::bytea
        FROM generate_series(1, cardinality(held_id)) i
        JOIN (SELECT * FROM unnest(r.codes, r.ids, r.hashes)
              UNION ALL  -- the keys that it waits for, and may have to give up
              SELECT c.code, c.aggregate_id, c.hash FROM set_clash c
              WHERE c.code = ANY (held_code) AND c.aggregate_id = ANY (held_id)) k (code, holder, hash)
          ON k.code = held_code[i] AND k.holder = held_id[i]
        ORDER BY i;
    END IF;

    IF lookup_kind IS NOT NULL THEN
        RETURN QUERY
        SELECT 3 /* PART_LOOKUP */, l.item, NULL::bigint, NULL::uuid, NULL::bigint,
               NULL::timestamptz, NULL::text, NULL::json, NULL::json, NULL::json, l.answer
        FROM lookup_shards(store, lookup_kind, lookup_code, lookup_hash, lookup_after, lookup_limit) l;
    END IF;
    RAISE SQLSTATE 'GE100';  -- which opens the gate; the rows stay
EXCEPTION WHEN SQLSTATE 'GE100' THEN
END $$;

END IF; END $citus$;
