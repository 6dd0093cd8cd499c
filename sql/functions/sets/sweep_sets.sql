-- Deletes up to `most` rows of a retired set from each table, unless another session is doing so. True
-- if there may be more.
CREATE OR REPLACE FUNCTION sweep_sets(most int)
RETURNS boolean
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
AS $$
DECLARE
    gone int := (SELECT min(code) FROM set_registry WHERE state = 'retired' AND NOT swept);
    more boolean := false;
    name text;
BEGIN
    IF gone IS NULL OR NOT pg_try_advisory_xact_lock('set_registry'::regclass::oid::int, 2) THEN
        RETURN false;
    END IF;
    PERFORM await_shards(), write_shards();
    FOREACH name IN ARRAY '{set_constraint, set_secondary_index, set_clash}'::text[] LOOP
        more := sweep_rows(name, gone, most) OR more;
    END LOOP;
    UPDATE set_registry SET swept = true WHERE code = gone AND NOT more;
    RETURN true;
END $$;
