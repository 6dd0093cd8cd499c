-- Stores the keys that some aggregates now want, and moves a build on from position `seen`. Gives
-- false if another process has moved it already.
-- `keys` has 36 bytes for each: the code, the aggregate's id and the hash. A hash of zeros first
-- drops what the aggregate had under that code. A claim that loses is kept in set_clash.
CREATE OR REPLACE FUNCTION put_keys(codes int[], seen bigint, now_reached bigint, keys bytea)
RETURNS boolean
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET enable_hashjoin = off
SET enable_mergejoin = off
SET jit = off
AS $$
DECLARE
    nil CONSTANT uuid := '00000000-0000-0000-0000-000000000000';
    unique_codes int[];
    all_keys set_clash[];
BEGIN
    PERFORM set_config('synchronous_commit', 'off', true);
    IF (SELECT count(*) FROM (SELECT FROM set_registry
                              WHERE code = ANY (codes) AND state = 'building' AND reached = seen
                              ORDER BY code FOR UPDATE) r) <> cardinality(codes) THEN
        RETURN false;
    END IF;
    PERFORM await_shards(), write_shards();
    UPDATE set_registry SET reached = now_reached WHERE code = ANY (codes);
    unique_codes := ARRAY(SELECT code FROM set_registry WHERE code = ANY (codes) AND kind = 'constraint');
    all_keys := ARRAY(
        SELECT (('x' || encode(substr(keys, i, 4), 'hex'))::bit(32)::int,
                encode(substr(keys, i + 4, 16), 'hex')::uuid,
                encode(substr(keys, i + 20, 16), 'hex')::uuid)::set_clash
        FROM generate_series(1, length(keys), 36 /* PACKED_KEY_BYTES */) i);

    IF EXISTS (SELECT FROM unnest(all_keys) k WHERE k.hash = nil) THEN
        PERFORM drop_holders(k.code, array_agg(k.aggregate_id))
        FROM unnest(all_keys) k WHERE k.hash = nil GROUP BY k.code;
    END IF;
    INSERT INTO set_secondary_index (hash, aggregate_id, code)
    SELECT hash, aggregate_id, code FROM unnest(all_keys) WHERE hash <> nil AND code <> ALL (unique_codes);
    WITH claims AS (SELECT * FROM unnest(all_keys) WHERE hash <> nil AND code = ANY (unique_codes)),
         won AS (INSERT INTO set_constraint (code, aggregate_id, hash) TABLE claims
                 ON CONFLICT DO NOTHING RETURNING code, aggregate_id, hash)
    INSERT INTO set_clash TABLE claims EXCEPT TABLE won;
    RETURN true;
END $$;
