-- Waits briefly for the commits under way that use these aggregate types or look into their sets,
-- and refuses new ones until the transaction ends. The types that have a set of one of the `names`
-- are included. NULL for `types` stands for all commits. False if one of them, or another caller,
-- could not be waited for; nothing is locked then.
--
-- The other side of these locks is in find_paused() and join_writers().
CREATE OR REPLACE FUNCTION lock_sets(types text[] DEFAULT NULL, names text[] DEFAULT NULL)
RETURNS boolean
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET lock_timeout = '100ms'
AS $$
DECLARE
    registry CONSTANT int := 'set_registry'::regclass::oid;
BEGIN
    PERFORM pg_advisory_xact_lock(registry, 1);  -- one change of the registry at a time

    IF types IS NULL THEN
        PERFORM pg_advisory_xact_lock(registry, 0);
    ELSE
        types := types || ARRAY(
            SELECT aggregate_type FROM set_registry
            WHERE name = ANY (names) AND kind IN ('constraint', 'index') AND state <> 'retired');
        PERFORM pg_advisory_xact_lock('set_constraint'::regclass::oid::int, hashtext(type))
        FROM unnest(types) type;
        PERFORM pg_advisory_xact_lock(registry, -code) FROM set_registry
        WHERE aggregate_type = ANY (types) AND kind IN ('constraint', 'index') AND state = 'enforced';

        -- A worker on an eventual set writes no aggregate, but it does write its checkpoint.
        PERFORM FROM subscription
        WHERE name IN (SELECT set_subscription(r.name) FROM set_registry r
                       WHERE r.aggregate_type = ANY (types))
        ORDER BY name, part FOR UPDATE;
    END IF;

    PERFORM await_shards();
    RETURN true;
EXCEPTION WHEN lock_not_available THEN
    RETURN false;
END $$;
