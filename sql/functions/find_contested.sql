-- For commit_batch(), whose lists these are. A claim goes unchecked there if its command or a leader
-- releases the key. But a key with a clash is free only once its holder and all who wait for it have
-- let go. This gives the places of the unchecked claims that come too early for that.
--
-- Counting is enough: an aggregate releases only a key that it has, or else its command is stale.
CREATE OR REPLACE FUNCTION find_contested(
    aggregate_command int[], key_aggregate int[], key_change int[], key_hash uuid[], key_checked uuid[])
RETURNS int[]
LANGUAGE plpgsql
AS $$
BEGIN
    RETURN ARRAY(
        SELECT claim
        FROM unnest(array_positions(key_change, 2)) claim,
             LATERAL (SELECT count(*) FROM set_clash WHERE hash = key_hash[claim]) c (waiting)
        WHERE CASE WHEN key_checked[claim] IS NULL AND waiting > 0 THEN
            1 + waiting > (
                SELECT count(*) FILTER (WHERE key_change[i] = 1)
                       - count(*) FILTER (WHERE key_change[i] = 2 AND i < claim)
                FROM unnest(array_positions(key_hash, key_hash[claim])) i
                WHERE aggregate_command[key_aggregate[i]] <= aggregate_command[key_aggregate[claim]])
            END);
END $$;
