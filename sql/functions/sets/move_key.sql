-- Makes one change, numbered as in commit_batch(), to an eventual set. It gives no row if another
-- aggregate holds the key, unless that is `loser`. It runs in a transaction of commit_batch(),
-- which has prepared the shards.
CREATE OR REPLACE FUNCTION move_key(change int, set_code int, key uuid, holder uuid, loser uuid)
RETURNS SETOF boolean
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET enable_seqscan = off
SET jit = off
AS $$
BEGIN
    CASE change
    WHEN 1 THEN
        PERFORM release_keys(ARRAY[key], ARRAY[holder], ARRAY[set_code]);
    WHEN 2 THEN
        IF loser IS NOT NULL THEN
            -- IS TRUE keeps the planner from the index by aggregate, which may hold many keys.
            DELETE FROM set_constraint WHERE hash = key AND (aggregate_id = loser) IS TRUE;
        END IF;
        INSERT INTO set_constraint VALUES (key, holder, set_code) ON CONFLICT DO NOTHING;
        IF NOT FOUND THEN
            RETURN;
        END IF;
    WHEN 3 THEN
        DELETE FROM set_secondary_index WHERE hash = key AND aggregate_id = holder;
    ELSE
        INSERT INTO set_secondary_index VALUES (key, holder, set_code) ON CONFLICT DO NOTHING;
    END CASE;
    RETURN NEXT true;
END $$;
