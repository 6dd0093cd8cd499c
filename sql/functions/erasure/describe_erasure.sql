-- The data of the event in a subject's own stream, once all other events of the erasure are stored.
-- It lists the aggregate types that have a gesta:Forgotten of their own for the subject, and says whether
-- other aggregates had the subject's data. read_page() uses it to deliver each erasure once.
CREATE OR REPLACE FUNCTION describe_erasure(who uuid)
RETURNS text
LANGUAGE plpgsql
SET plan_cache_mode = force_custom_plan
SET enable_bitmapscan = on
AS $$
DECLARE
    own text[];
    others bigint;
BEGIN
    SELECT array_agg(DISTINCT aggregate_type) INTO own FROM event
    WHERE aggregate_id = who AND type = 'gesta:Forgotten';

    SELECT count(*) INTO others FROM event
    WHERE subjects @> ARRAY[who] AND subjects <> ARRAY[aggregate_id] AND type = 'gesta:Redacted';

    RETURN format('{"subject":"%s","aggregates":%s,"others":%s}', who, to_json(coalesce(own, '{}')), others);
END $$;
