-- For `admin verify`: the events that follow these final ones, other than an erasure's or a repeat of
-- the final event. `place` is in the lists, from 1.
CREATE OR REPLACE FUNCTION find_late_events(types text[], ids uuid[], versions bigint[], finals text[])
RETURNS TABLE (place int, version bigint, type text)
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
SET enable_seqscan = off
SET jit = off
AS $$
BEGIN
    FOR i IN 1 .. cardinality(ids) LOOP
        RETURN QUERY
        SELECT i, e.version, e.type::text FROM event e
        WHERE e.aggregate_id = ids[i] AND e.aggregate_type = types[i] AND e.version > versions[i]
          AND e.type <> ALL (ARRAY[finals[i], 'gesta:Forgotten', 'gesta:Redacted'])
        ORDER BY e.version;
    END LOOP;
END $$;
