-- Holds an aggregate's events back from a subscription, from version `since` on; or if that is NULL,
-- releases them. A NULL `failure` means that they are being retried, and have got that far.
CREATE OR REPLACE FUNCTION park_event(wanted text, type text, id uuid, since bigint, failure text)
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET enable_seqscan = off
AS $$
BEGIN
    IF since IS NULL THEN
        DELETE FROM parked_event WHERE (subscription, aggregate_id, aggregate_type) = (wanted, id, type);
        RETURN;
    END IF;
    INSERT INTO parked_event AS p (subscription, aggregate_id, aggregate_type, version, error)
    VALUES (wanted, id, type, since, coalesce(failure, ''))
    ON CONFLICT (subscription, aggregate_id, aggregate_type) DO UPDATE
    SET version = since, error = coalesce(failure, p.error), retry = failure IS NULL;
END $$;
