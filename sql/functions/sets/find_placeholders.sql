-- A page of the placeholders in these sets, after the hash given, which may be NULL: the rows that
-- stand for keys which cannot be made. Their hashes begin with "no key:", and then the byte 1 for a
-- value that cannot be a key, or 2 for an aggregate that cannot be replayed. See domain/crypto/key_hash.h.
CREATE OR REPLACE FUNCTION find_placeholders(codes int[], after uuid, most bigint)
RETURNS TABLE (code int, id uuid, hash uuid, fault text)
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
SET enable_seqscan = off
SET jit = off
AS $$
DECLARE
    low CONSTANT uuid := coalesce(after, '6e6f206b-6579-3a00-ffff-ffffffffffff');
    high CONSTANT uuid := '6e6f206b-6579-3a02-ffff-ffffffffffff';
BEGIN
    -- IS TRUE keeps the planner from the indexes by code, which would read whole sets.
    RETURN QUERY
    SELECT p.code, p.aggregate_id, p.hash,
           CASE get_byte(uuid_send(p.hash), 7) WHEN 1 /* KEY_UNFIT */ THEN 'unfit'
                                               WHEN 2 /* KEY_UNREADABLE */ THEN 'unreadable' END
    FROM ((SELECT k.code, k.aggregate_id, k.hash FROM set_constraint k
           WHERE k.hash > low AND k.hash <= high AND (k.code = ANY (codes)) IS TRUE
           ORDER BY k.hash LIMIT most)
          UNION ALL
          (SELECT k.code, k.aggregate_id, k.hash FROM set_secondary_index k
           WHERE k.hash > low AND k.hash <= high AND (k.code = ANY (codes)) IS TRUE
           ORDER BY k.hash LIMIT most)) p
    ORDER BY p.hash LIMIT most;
END $$;
