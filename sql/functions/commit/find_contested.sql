-- For commit_batch(), whose lists these are. It does not check a claim if the batch releases the key
-- first. But a key can have a clash: duplicates that a backfill found, which wait in set_clash. Such a
-- key is free only once its holder and all who wait have released it. This gives the places of the
-- unchecked claims that come before that.
--
-- Counting is enough: an aggregate releases only a key that it has, or else its command is stale.
CREATE OR REPLACE FUNCTION find_contested(
    aggregate_command int[], key_aggregate int[], key_change int[], key_hash uuid[], key_checked uuid[])
RETURNS int[]
LANGUAGE plpgsql
AS $$
DECLARE
    unchecked int[] := ARRAY(SELECT i FROM unnest(array_positions(key_change, 2 /* KEY_CLAIM */)) i
                             WHERE key_checked[i] IS NULL);
    waiting uuid[] := ARRAY(SELECT hash FROM find_waiting(ARRAY(SELECT key_hash[i] FROM unnest(unchecked) i)));
    early int[] := '{}';
    claim int;
    wanting int;
BEGIN
    FOREACH claim IN ARRAY unchecked LOOP
        CONTINUE WHEN key_hash[claim] <> ALL (waiting);

        -- The holder and those who wait, less the releases so far, plus the claims before this one.
        SELECT 1 + cardinality(array_positions(waiting, key_hash[claim]))
               - count(*) FILTER (WHERE key_change[i] = 1 /* KEY_RELEASE */)
               + count(*) FILTER (WHERE key_change[i] = 2 /* KEY_CLAIM */ AND i < claim)
        INTO wanting
        FROM unnest(array_positions(key_hash, key_hash[claim])) i
        WHERE aggregate_command[key_aggregate[i]] <= aggregate_command[key_aggregate[claim]];
        IF wanting > 0 THEN
            early := early || claim;
        END IF;
    END LOOP;
    RETURN early;
END $$;
