-- For a raw import: whether some subscription might act on the imported events. `acting` is one that
-- has effects beyond its tables; the store does not know which events it wants, so it is taken to want
-- all. A store that no worker has run knows of none. But `ends_in_history` tells that its last event
-- was imported as handled already, which means that the old store had some.
CREATE OR REPLACE FUNCTION acting_subscription(OUT acting text, OUT ends_in_history boolean)
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
SET jit = off
AS $$
BEGIN
    SELECT min(name) INTO acting FROM subscription
    WHERE effects IS NOT NULL AND NOT starts_with(name, set_subscription(''));

    -- Erasures are never marked. The origin is searched as text, since it may hold \u0000.
    SELECT origin::text LIKE '%"gestahandled":true%' INTO ends_in_history
    FROM event WHERE type NOT LIKE 'gesta:%' ORDER BY position DESC LIMIT 1;
    ends_in_history := ends_in_history IS TRUE;
END $$;
