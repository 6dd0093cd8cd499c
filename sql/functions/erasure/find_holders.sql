-- The aggregates that have a subject's personal data and lack the event of its erasure, and the
-- subject's own stream if that lacks it. Sagas are left out: their states keep such texts encrypted.
--
-- The subject's own aggregates are found by the primary key, and the others by event_by_subject, which
-- only a bitmap scan can read.
CREATE OR REPLACE FUNCTION find_holders(who uuid)
RETURNS TABLE (type text, id uuid)
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
SET plan_cache_mode = force_custom_plan
SET enable_seqscan = off
SET enable_bitmapscan = on
SET enable_sort = on
SET enable_hashjoin = off
SET enable_mergejoin = off
SET jit = off
AS $$
BEGIN
    RETURN QUERY
    SELECT e.aggregate_type::text, who FROM event e
    WHERE e.aggregate_id = who
    GROUP BY e.aggregate_type
    HAVING bool_or(who = ANY (e.subjects)) AND NOT bool_or(e.type IN ('gesta:Forgotten', 'SagaStarted'));

    RETURN QUERY
    SELECT e.aggregate_type::text, e.aggregate_id FROM event e
    WHERE e.subjects @> ARRAY[who] AND e.subjects <> ARRAY[e.aggregate_id] AND e.aggregate_id <> who
      AND NOT EXISTS (SELECT FROM event begun
                      WHERE begun.aggregate_id = e.aggregate_id AND begun.aggregate_type = e.aggregate_type
                        AND begun.version = 1 AND begun.type = 'SagaStarted')
    GROUP BY e.aggregate_type, e.aggregate_id
    HAVING NOT bool_or(e.type = 'gesta:Redacted');

    IF NOT EXISTS (SELECT FROM event e WHERE e.aggregate_id = who AND e.aggregate_type = 'gesta:Subject') THEN
        type := 'gesta:Subject';
        id := who;
        RETURN NEXT;
    END IF;
END $$;
