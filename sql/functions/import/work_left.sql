-- What an export in this snapshot would leave behind, in words; or NULL. The text has only counts,
-- and nothing that users wrote.
--
-- A saga that only awaits a signal has no task, and goes on from its events alone. A token without
-- a request is the library's own, which no caller can send again.
CREATE OR REPLACE FUNCTION work_left()
RETURNS text
LANGUAGE sql STABLE
SET search_path FROM CURRENT
SET jit = off
AS $$
    SELECT string_agg(format('%s %s', n, CASE n WHEN 1 THEN one ELSE many END), ', ' ORDER BY place)
    FROM (VALUES
        (1, 'running saga', 'running sagas',
         (SELECT count(DISTINCT (type, command ->> 'saga')) FROM scheduled_command
          WHERE state <> 'done' AND saga_of(type) IS NOT NULL)),
        (2, 'timer or sent command', 'timers or sent commands',
         (SELECT count(*) FROM scheduled_command WHERE state = 'waiting' AND saga_of(type) IS NULL)),
        (3, 'parked command', 'parked commands',
         (SELECT count(*) FROM scheduled_command WHERE state = 'parked' AND saga_of(type) IS NULL)),
        (4, 'parked event', 'parked events', (SELECT count(*) FROM parked_event)),
        (5, 'subscription with effects', 'subscriptions with effects',
         (SELECT count(DISTINCT name) FROM subscription WHERE effects IS NOT NULL)),
        (6, 'unexpired token', 'unexpired tokens',
         (SELECT count(*) FROM token WHERE expires_at > now() AND request IS NOT NULL)),
        (7, 'share in doubt', 'shares in doubt', (SELECT count(*) FROM in_doubt()))
    ) work (place, one, many, n)
    WHERE n > 0
$$;
