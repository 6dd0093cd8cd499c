-- Puts all parts of a subscription at one event, with nothing failing or parked. That raises their
-- revisions, so their batches under way are refused. At position 0 it starts afresh, and at NULL its
-- checkpoints are deleted. Gives its number of parts.
CREATE OR REPLACE FUNCTION move_subscription(wanted text, reached bigint, reached_id uuid)
RETURNS int
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET lock_timeout = '2s'
AS $$
DECLARE
    parts int;
BEGIN
    PERFORM be_durable(vouch => false);
    PERFORM FROM subscription WHERE name = wanted ORDER BY part FOR UPDATE;
    IF reached = 0 AND FOUND THEN
        PERFORM check_rows(wanted, NULL);
    END IF;
    IF reached IS NULL THEN
        DELETE FROM subscription WHERE name = wanted;
        DELETE FROM subscriber WHERE name = wanted;
    END IF;
    UPDATE subscription
    SET revision = revision + 1, position = reached, attempts = 0,
        event_id = coalesce(reached_id, (SELECT id FROM event WHERE position = reached)),
        error = NULL, stopped = false, fresh = reached = 0
    WHERE name = wanted;
    GET DIAGNOSTICS parts = ROW_COUNT;
    DELETE FROM parked_event WHERE subscription = wanted;
    RETURN parts;
END $$;
