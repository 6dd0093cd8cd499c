-- A page of the claims that wait for a key, after the one given, each with the key's holder. It is
-- not in plain SQL, where Citus could not plan it.
CREATE OR REPLACE FUNCTION list_clashes(
    codes int[], after_code int, after_id uuid, after_hash uuid, most int)
RETURNS TABLE (code int, id uuid, hash uuid, holder_code int, holder uuid, holder_type text)
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
SET plan_cache_mode = force_custom_plan
SET jit = off
AS $$
BEGIN
    RETURN QUERY
    SELECT page.*, r.aggregate_type
    FROM (SELECT c.code, c.aggregate_id, c.hash, s.code AS holder_code, s.aggregate_id AS holder
          FROM set_clash c JOIN set_constraint s ON s.hash = c.hash
          WHERE c.code = ANY (codes)
            AND (c.code, c.aggregate_id, c.hash) > (after_code, after_id, after_hash)
          ORDER BY 1, 2, 3 LIMIT most) page
    JOIN set_registry r ON r.code = page.holder_code
    ORDER BY 1, 2, 3;
END $$;
