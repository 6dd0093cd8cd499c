-- Gives a subscription its rows, unless it has them. Its number of parts may change only while no
-- worker runs it and all stand at one event, since aggregates then move between them.
CREATE OR REPLACE FUNCTION subscribe(wanted text, parts int, skips_history boolean)
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET lock_timeout = '2s'
AS $$
DECLARE
    start subscription;
    settled bigint;
BEGIN
    PERFORM pg_advisory_xact_lock('subscription'::regclass::oid::int, hashtext(wanted));
    IF (SELECT count(*) FROM subscription WHERE name = wanted) = parts THEN
        RETURN;
    END IF;
    PERFORM FROM subscription WHERE name = wanted ORDER BY part FOR UPDATE;
    IF (SELECT count(DISTINCT position) FROM subscription WHERE name = wanted) > 1
       OR EXISTS (SELECT FROM subscriber WHERE name = wanted AND expires_at > clock_timestamp()) THEN
        RAISE 'subscription "%" has another number of parts than %; let it catch up or reset it, and stop its workers first',
            wanted, parts USING ERRCODE = 'GE001';
    END IF;
    SELECT * INTO start FROM subscription WHERE name = wanted ORDER BY revision DESC LIMIT 1;
    IF NOT FOUND AND skips_history THEN
        settled := horizon();
        SELECT position, id INTO start.position, start.event_id
        FROM event WHERE position <= settled ORDER BY position DESC LIMIT 1;
    END IF;
    DELETE FROM subscription WHERE name = wanted;
    INSERT INTO subscription (name, part, position, event_id, revision, fresh)
    SELECT wanted, p, coalesce(start.position, 0), start.event_id, coalesce(start.revision + 1, 0),
           coalesce(start.fresh, NOT skips_history)
    FROM generate_series(0, parts - 1) p;
END $$;
