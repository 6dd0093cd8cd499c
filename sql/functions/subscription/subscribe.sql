-- Gives a subscription its rows, unless it has them. Its number of parts may change only while no
-- worker runs it and all stand at one event, since aggregates then move between them.
-- `may_act` means that it may do anything outside the database, for all that the store can tell.
CREATE OR REPLACE FUNCTION subscribe(wanted text, parts int, skips_history boolean, may_act boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET lock_timeout = '2s'
AS $$
DECLARE
    start subscription;
    settled bigint;
    noted text := CASE WHEN may_act THEN 'outside' END;
BEGIN
    PERFORM pg_advisory_xact_lock('subscription'::regclass::oid::int, hashtext(wanted));
    IF (SELECT count(*) FROM subscription WHERE name = wanted) = parts THEN
        UPDATE subscription SET effects = noted
        WHERE may_act AND (name, part) = (wanted, 0) AND nullif(effects, 'unknown') IS NULL;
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
    SELECT coalesce(min(nullif(effects, 'unknown')), noted, min(effects)) INTO noted
    FROM subscription WHERE name = wanted;
    DELETE FROM subscription WHERE name = wanted;
    INSERT INTO subscription (name, part, position, event_id, revision, fresh, effects, predates_claims)
    SELECT wanted, p, coalesce(start.position, 0), start.event_id, coalesce(start.revision + 1, 0),
           coalesce(start.fresh, NOT skips_history), noted, coalesce(start.predates_claims, false)
    FROM generate_series(0, parts - 1) p;
END $$;
