-- How far a subscription has got towards `target`, or if that is NULL towards the last event:
--
--     last         the position of the last event that is committed; all else is NULL without `wanted`
--     reached      how far all its parts have got, or NULL if it has no checkpoints
--     has_stopped  whether a part that is short of the target has stopped
--     failure      the error of such a part, or that no worker runs the subscription
CREATE OR REPLACE FUNCTION subscription_progress(
    wanted text, target bigint, OUT last bigint, OUT reached bigint, OUT has_stopped boolean,
    OUT failure text)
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
