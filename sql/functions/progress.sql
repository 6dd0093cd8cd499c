-- The position of the last event that is committed; how far all parts of a subscription have got, or
-- NULL if it has no rows; and of those that are short of `target`, or of that event, whether one has
-- stopped, and an error.
CREATE OR REPLACE FUNCTION progress(wanted text, target bigint, OUT last bigint, OUT reached bigint,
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
    END IF;
END $$;
