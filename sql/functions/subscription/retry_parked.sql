-- Lets workers try again what has stopped or is parked under this name, or under any if it is NULL.
CREATE OR REPLACE FUNCTION retry_parked(wanted text)
RETURNS bigint
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET lock_timeout = '2s'
AS $$
DECLARE
    total bigint;
BEGIN
    PERFORM be_durable(vouch => false);
    WITH parts AS (
        UPDATE subscription SET revision = revision + 1, stopped = false, attempts = 0
        WHERE stopped AND name = coalesce(wanted, name) RETURNING 1),
    events AS (
        UPDATE parked_event SET retry = true
        WHERE subscription = coalesce(wanted, subscription) RETURNING 1),
    commands AS (
        UPDATE scheduled_command SET state = 'waiting', try_at = now(), attempts = 0, claims = 0
        WHERE state = 'parked' AND (wanted IS NULL OR wanted IN (type, saga_of(type)))
        RETURNING 1)
    SELECT count(*) INTO total FROM (TABLE parts UNION ALL TABLE events UNION ALL TABLE commands) t;
    RETURN total;
END $$;
