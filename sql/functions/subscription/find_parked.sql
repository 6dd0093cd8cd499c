-- Those of these aggregates that a subscription holds back. With NULL ids, one of a part's that is
-- to be replayed.
CREATE OR REPLACE FUNCTION find_parked(wanted text, ids json, number int, parts int)
RETURNS TABLE (id uuid, type text, since bigint)
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET enable_sort = off
SET jit = off
AS $$
BEGIN
    IF ids IS NULL THEN
        RETURN QUERY
        SELECT aggregate_id, aggregate_type::text COLLATE "default", version FROM parked_event
        WHERE subscription = wanted AND retry AND part_of(aggregate_id, parts) = number
        ORDER BY parked_at LIMIT 1;
    ELSE
        RETURN QUERY
        SELECT aggregate_id, aggregate_type::text COLLATE "default", version
        FROM (SELECT DISTINCT json_array_elements_text(ids)::uuid) asked (key),
        LATERAL (SELECT * FROM parked_event
                 WHERE (subscription, aggregate_id) = (wanted, key) OFFSET 0) found;
    END IF;
END $$;
