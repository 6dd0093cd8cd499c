-- Records that a worker runs these subscriptions for `ttl_ms` more, or with 0 that it leaves. For each
-- it gives the worker's rank by seniority among those that run it, from 0, and their number; or zeros
-- if the subscription no longer has the worker's number of `parts`. It also tells writers, through
-- gesta_store, that somebody listens for their notifications.
CREATE OR REPLACE FUNCTION worker_heartbeat(library int, me uuid, names json, parts json, ttl_ms bigint)
RETURNS TABLE (seniority int, workers int)
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET lock_timeout = '100ms'
SET jit = off
AS $$
BEGIN
    PERFORM check_library(library);
    PERFORM set_config('synchronous_commit', 'off', true);

    -- An unfinished erasure may lock the row. Skipping it is safe, since workers also poll.
    UPDATE gesta_store SET listened_until = now() + interval '1 min'
    WHERE EXISTS (SELECT FROM gesta_store WHERE listened_until < now() + interval '30 s'
                  FOR NO KEY UPDATE SKIP LOCKED);

    INSERT INTO subscriber (name, worker, joined_at, expires_at)
    SELECT n, me, now(), now() + CASE WHEN (SELECT count(*) FROM subscription WHERE name = n) = p::int
                                      THEN ttl_ms ELSE 0 END * interval '1 ms'
    FROM ROWS FROM (json_array_elements_text(names), json_array_elements_text(parts)) given (n, p)
    ON CONFLICT (name, worker) DO UPDATE SET expires_at = excluded.expires_at;
    DELETE FROM subscriber WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM subscriber WHERE expires_at <= now() FOR UPDATE SKIP LOCKED));

    RETURN QUERY
    SELECT count(*) FILTER (WHERE (s.joined_at, s.worker) < (mine.joined_at, me))::int, count(s.name)::int
    FROM json_array_elements_text(names) WITH ORDINALITY n (name, place)
    LEFT JOIN subscriber mine ON (mine.name, mine.worker) = (n.name, me) AND mine.expires_at > now()
    LEFT JOIN subscriber s ON s.name = mine.name AND s.expires_at > now()
    GROUP BY n.place ORDER BY n.place;
END $$;
