-- Version 2: completes the erasures that format 1 stored. It told only the aggregates with the subject's
-- id, and freed only their keys. The others get their events now, so that subscriptions hear of it.
-- Only a program can work out which of their keys to free, so their sets are built again by the first
-- that opens the store. This comes after the functions, since it calls them.
DO $$
DECLARE
    who uuid;
    types text[] := '{}';
BEGIN
    IF current_setting('gesta.installed')::int <> 1 THEN
        RETURN;
    END IF;

    IF EXISTS (SELECT FROM subject) THEN
        PERFORM remove_plain_messages();
    END IF;

    FOR who IN SELECT id FROM subject WHERE key = decode(repeat('00', 72 /* WRAPPED_KEY_BYTES */), 'hex')
               ORDER BY id LOOP
        types := ARRAY(SELECT DISTINCT unnest(types || announce_erasure(who, NULL)));
    END LOOP;

    UPDATE set_registry SET state = 'stale'
    WHERE state = 'enforced' AND kind IN ('constraint', 'index') AND name IN (
        SELECT name FROM set_registry
        WHERE state = 'enforced' AND kind IN ('constraint', 'index') AND aggregate_type = ANY (types));
END $$;
