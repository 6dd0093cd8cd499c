-- The position of the last event that is committed; how far all parts of a subscription have got, or
-- NULL if it has no rows; and of those that are short of `target`, or of that event, whether one has
-- stopped, and an error or the lack of a worker.
CREATE OR REPLACE FUNCTION subscription_progress(wanted text, target bigint, OUT last bigint, OUT reached bigint,
                                    OUT has_stopped boolean, OUT failure text)
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET enable_seqscan = off
SET jit = off
AS $$
BEGIN
    PERFORM await_shards();
    last := coalesce((SELECT max(position) FROM event), 0);
    IF wanted IS NOT NULL THEN
        SELECT min(position), bool_or(stopped AND position < coalesce(target, last)),
               min(error) FILTER (WHERE position < coalesce(target, last))
        INTO reached, has_stopped, failure
        FROM subscription WHERE name = wanted;
        IF failure IS NULL AND NOT EXISTS (SELECT FROM subscriber WHERE name = wanted AND expires_at > now()) THEN
            failure := 'no worker runs it; call gesta_worker_start()';
        END IF;
    END IF;
END $$;
