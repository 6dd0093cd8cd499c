-- Deletes all the keys that these aggregates have in one set. It runs under its callers' settings.
CREATE OR REPLACE FUNCTION drop_holders(set_code int, ids uuid[])
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    DELETE FROM set_constraint WHERE code = set_code AND aggregate_id = ANY (ids);
    -- As in read_batch(), the order rules out a scan of the whole primary key.
    DELETE FROM set_secondary_index WHERE ctid = ANY (ARRAY(
        SELECT unnest(ARRAY(SELECT ctid FROM set_secondary_index
                            WHERE code = ANY (ARRAY[set_code]) AND aggregate_id = id ORDER BY code))
        FROM unnest(ids) id));
END $$;
