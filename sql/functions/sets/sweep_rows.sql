-- For sweep_sets(): deletes up to `most` of a set's rows from one table. True if there may be more.
CREATE OR REPLACE FUNCTION sweep_rows(name text, gone int, most int)
RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    deleted int;
BEGIN
    EXECUTE format('DELETE FROM %I WHERE ctid = ANY (ARRAY('
                   'SELECT ctid FROM %1$I WHERE code = $1 ORDER BY aggregate_id LIMIT $2))', name)
    USING gone, most;
    GET DIAGNOSTICS deleted = ROW_COUNT;
    RETURN deleted = most;
END $$;
