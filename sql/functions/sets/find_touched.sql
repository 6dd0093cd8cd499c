-- For a build: up to `most` aggregates of these types that have their first event after position
-- `after`, or any event after both that and `since`.
-- A last row, without an id, has the position that this got to, and the log's last.
-- It stays behind the horizon, or behind `final` if that is further: see lock_build().
CREATE OR REPLACE FUNCTION find_touched(types json, after bigint, since bigint, final bigint, most int)
RETURNS TABLE (id uuid, type text, reached bigint, last bigint)
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET enable_sort = off
SET jit = off
AS $$
DECLARE
    known CONSTANT text[] := ARRAY(SELECT json_array_elements_text(types));
    settled bigint := greatest(horizon(), final);
    ids uuid[];
    names text[];
BEGIN
    -- The stretch is bounded, since these types may be rare.
    settled := least(settled, 200 * most + (SELECT min(e.position) FROM event e WHERE e.position > after));
    SELECT array_agg(e.aggregate_id), array_agg(e.aggregate_type), max(e.position) INTO ids, names, reached
    FROM (SELECT e.aggregate_id, e.aggregate_type, e.position FROM event e
          WHERE e.position > after AND e.position <= settled AND e.aggregate_type || '' = ANY (known)
            AND (e.version = 1 OR e.position > since)
          ORDER BY e.position LIMIT most) e;
    IF cardinality(ids) IS DISTINCT FROM most THEN
        reached := greatest(after, (SELECT max(e.position) FROM event e WHERE e.position <= settled));
    END IF;
    RETURN QUERY SELECT u.id, u.type, NULL::bigint, NULL::bigint FROM unnest(ids, names) u (id, type);
    last := coalesce((SELECT max(e.position) FROM event e), 0);
    RETURN NEXT;
END $$;
