-- This store's prepared branches of transactions across stores, the oldest first. A branch is named
-- gesta:STORE:DECIDER:FENCE:ID, by this store's id, that of the store which holds the decision, the
-- fence of its coordinator's lease there, and the transaction's id.
CREATE OR REPLACE FUNCTION in_doubt()
RETURNS TABLE (id uuid, decider uuid, fence bigint, since timestamptz)
LANGUAGE sql
SET search_path FROM CURRENT
AS $$
    SELECT part[3]::uuid, part[1]::uuid, part[2]::bigint, prepared
    FROM pg_prepared_xacts,
         regexp_match(gid, '^gesta:' || (SELECT id FROM gesta_store)
                           || ':([0-9a-f-]{36}):([0-9]{1,18}):([0-9a-f-]{36})$') part
    WHERE database = current_database() AND part IS NOT NULL
    ORDER BY prepared
$$;
