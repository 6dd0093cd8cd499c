-- For an import through a domain, whose lists are those of import_batch(). Gives a row for each event,
-- in order: its aggregate's last version, and what match_events() finds in its place.
CREATE OR REPLACE FUNCTION find_imports(
    aggregate_name text[], aggregate_key uuid[],
    event_aggregate int[], event_id uuid[], event_version bigint[])
RETURNS TABLE (head bigint, match bigint, id uuid, type text, data json)
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
AS $$
DECLARE
    heads bigint[];
    natives bigint[];
    matches bigint[];
BEGIN
    PERFORM refuse_shards('take an import', 'import into a store before it is distributed');
    SELECT h.heads, h.natives INTO heads, natives
    FROM import_heads((0 < ALL (event_version)) IS NULL, aggregate_name, aggregate_key) h;
    matches := match_events(true, aggregate_name, aggregate_key, heads, natives,
                            event_aggregate, event_id, event_version);
    RETURN QUERY
    SELECT heads[event_aggregate[i]], matches[i], e.id, e.type::text, e.data
    FROM generate_series(1, cardinality(event_id)) i
    LEFT JOIN LATERAL (SELECT s.id, s.type, s.data FROM event s
                       WHERE matches[i] IS NOT NULL
                         AND s.aggregate_id = aggregate_key[event_aggregate[i]]
                         AND s.aggregate_type = aggregate_name[event_aggregate[i]]
                         AND s.version = matches[i] OFFSET 0) e ON true
    ORDER BY i;
END $$;
