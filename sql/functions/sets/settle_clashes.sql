-- Lets the claims that lost in a build have the keys that have come free, and counts the faults
-- that remain.
CREATE OR REPLACE FUNCTION settle_clashes(codes int[])
RETURNS bigint
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET jit = off
AS $$
BEGIN
    PERFORM await_shards(), write_shards();
    WITH won AS (INSERT INTO set_constraint (code, aggregate_id, hash)
                 SELECT * FROM set_clash WHERE code = ANY (codes)
                 ON CONFLICT DO NOTHING RETURNING code, aggregate_id, hash)
    DELETE FROM set_clash WHERE (code, aggregate_id, hash) IN (TABLE won);
    RETURN count_set_faults(codes);
END $$;
