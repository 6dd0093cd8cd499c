-- Those of these aggregate types that a domain has declared, for a writer that has no domain.
--
-- The answer holds until the transaction ends: a program declares a type under one of these
-- locks, in plan_sets() or register_shapes(), and the tables are read after they are taken. So no raw
-- event is committed after the first program that declares its type has opened the store.
CREATE OR REPLACE FUNCTION declared_types(types text[])
RETURNS text[]
LANGUAGE plpgsql
AS $$
BEGIN
    PERFORM join_writers(types);
    IF NOT pg_try_advisory_xact_lock_shared('event_shape'::regclass::oid::int, 0) THEN
        RAISE 'a program is declaring its types' USING ERRCODE = 'lock_not_available';
    END IF;
    RETURN ARRAY(
        SELECT aggregate_type FROM event_shape WHERE aggregate_type = ANY (types)
        UNION
        SELECT aggregate_type FROM set_registry
        WHERE aggregate_type = ANY (types) AND state IN ('enforced', 'stale'));
END $$;
