-- Deletes all the keys that these aggregates have, or wait for, in one set.
-- It runs under its callers' settings.
CREATE OR REPLACE FUNCTION drop_holders(set_code int, ids uuid[])
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    freed uuid[];
BEGIN
    DELETE FROM set_clash WHERE code = set_code AND aggregate_id = ANY (ids);
    WITH gone AS (DELETE FROM set_constraint WHERE code = set_code AND aggregate_id = ANY (ids)
                  RETURNING hash)
    SELECT array_agg(hash) INTO freed FROM gone;
    PERFORM pass_keys(freed);

    -- As in read_batch(), the order rules out a scan of the whole primary key.
    DELETE FROM set_secondary_index WHERE ctid = ANY (ARRAY(
        SELECT unnest(ARRAY(SELECT ctid FROM set_secondary_index
                            WHERE code = ANY (ARRAY[set_code]) AND aggregate_id = id ORDER BY code))
        FROM unnest(ids) id));
END $$;
