-- The aggregates that wait for a key, in the order in which pass_keys() would give it to them.
CREATE OR REPLACE FUNCTION find_heirs(key uuid)
RETURNS TABLE (code int, id uuid)
LANGUAGE sql STABLE
SET search_path FROM CURRENT
AS $$
    SELECT code, aggregate_id FROM find_waiting(ARRAY[key]) ORDER BY aggregate_id
$$;
