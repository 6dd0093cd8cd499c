-- Those of these aggregates that a subscription holds back. With NULL ids, one of a part's that is
-- to be replayed.
CREATE OR REPLACE FUNCTION find_parked(wanted text, ids json, number int, parts int)
RETURNS TABLE (id uuid, type text, since bigint)
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET jit = off
AS $$
BEGIN
    IF ids IS NULL THEN
        RETURN QUERY
        SELECT aggregate_id, aggregate_type::text COLLATE "default", version FROM parked_event
        WHERE subscription = wanted AND retry AND part_of(aggregate_id, parts) = number LIMIT 1;
    ELSE
        RETURN QUERY
        SELECT aggregate_id, aggregate_type::text COLLATE "default", version FROM parked_event
        WHERE subscription = wanted
          AND aggregate_id = ANY (ARRAY(SELECT json_array_elements_text(ids)::uuid));
    END IF;
END $$;
