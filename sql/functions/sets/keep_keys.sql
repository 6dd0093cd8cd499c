-- Leaves an aggregate with just these keys of an eventual index; or of an eventual constraint, with
-- those of them that it holds or waits for already. It runs in a transaction of commit_batch(), which
-- has prepared the shards.
CREATE OR REPLACE FUNCTION keep_keys(set_code int, holder uuid, kept uuid[])
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET plan_cache_mode = force_custom_plan
SET enable_seqscan = off
SET jit = off
AS $$
DECLARE
    freed uuid[];
BEGIN
    IF (SELECT kind FROM set_registry WHERE code = set_code) = 'index' THEN
        DELETE FROM set_secondary_index WHERE code = set_code AND aggregate_id = holder AND hash <> ALL (kept);
        INSERT INTO set_secondary_index (hash, aggregate_id, code)
        SELECT hash, holder, set_code FROM unnest(kept) hash ON CONFLICT DO NOTHING;
        RETURN;
    END IF;

    DELETE FROM set_clash WHERE code = set_code AND aggregate_id = holder AND hash <> ALL (kept);
    WITH gone AS (DELETE FROM set_constraint
                  WHERE code = set_code AND aggregate_id = holder AND hash <> ALL (kept) RETURNING hash)
    SELECT array_agg(hash) INTO freed FROM gone;
    PERFORM pass_keys(freed);
END $$;
