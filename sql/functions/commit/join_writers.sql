-- For whoever stores events of these aggregate types other than by commit_batch(): takes the locks
-- that keep the store's version and the types' sets as they are until the transaction ends. It waits
-- for as long as its caller's lock_timeout allows.
CREATE OR REPLACE FUNCTION join_writers(types text[])
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared('set_registry'::regclass::oid::int, 0);
    PERFORM pg_advisory_xact_lock_shared('set_constraint'::regclass::oid::int, hashtext(type))
    FROM unnest(types) type;
END $$;
