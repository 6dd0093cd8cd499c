-- Waits briefly for the commits under way, and turns new ones away until the transaction ends.
CREATE OR REPLACE FUNCTION lock_sets()
RETURNS boolean
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET lock_timeout = '100ms'
AS $$
BEGIN
    PERFORM pg_advisory_xact_lock('set_registry'::regclass::oid::int, 1);
    PERFORM pg_advisory_xact_lock('set_registry'::regclass::oid::int, 0);
    PERFORM await_shards();
    RETURN true;
EXCEPTION WHEN lock_not_available THEN
    RETURN false;
END $$;
