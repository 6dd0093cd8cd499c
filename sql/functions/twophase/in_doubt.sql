-- This store's prepared branches of transactions across stores, the oldest first. A branch is named
-- gesta:STORE:DECIDER:FENCE:ID, by this store's id, that of the store which holds the decision, the
-- fence of its coordinator's lease there, and the transaction's id.
--
-- Every commit across stores calls this. So it is PL/pgSQL, which keeps its plan, and its pattern has
-- no groups or counted repeats, which would make it many times slower.
CREATE OR REPLACE FUNCTION in_doubt()
RETURNS TABLE (id uuid, decider uuid, fence bigint, since timestamptz)
LANGUAGE plpgsql
SET search_path FROM CURRENT
AS $$
BEGIN
    RETURN QUERY
    SELECT part[5]::uuid, part[3]::uuid, part[4]::bigint, x.prepared
    FROM pg_prepared_xacts x, string_to_array(x.gid, ':') part
    WHERE x.database = current_database()
      AND x.gid ~ '^gesta:[^:]+:[0-9a-f-]+:[0-9]+:[0-9a-f-]+$'
      AND part[2] = (SELECT s.id::text FROM gesta_store s)
      AND length(part[3]) = 36 AND length(part[4]) <= 18 AND length(part[5]) = 36
    ORDER BY x.prepared;
END $$;
