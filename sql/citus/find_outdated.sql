-- As functions/commit/find_outdated.sql. Versions only rise, so aggregates that are unchanged after the wait
-- were so all along, and need no common snapshot. The answer of a look-up can change and change back,
-- so those do unless they are locked.
DO $citus$ BEGIN IF (SELECT distributed FROM gesta_store) THEN

CREATE OR REPLACE FUNCTION find_outdated(
    store uuid, types text[], ids uuid[], versions bigint[], heads uuid[], lookups_locked boolean,
    answers bytea[], kinds int[], codes int[], hashes uuid[], afters uuid[], limits int[])
RETURNS TABLE (aggregates int[], lookups int[])
LANGUAGE plpgsql
AS $$
DECLARE
    alike record;
    stored record;
BEGIN
    aggregates := '{}';
    PERFORM read_shards(still => kinds IS NOT NULL AND lookups_locked IS NOT TRUE);
    IF kinds IS NOT NULL THEN
        lookups := ARRAY(SELECT l.item FROM lookup_shards(store, kinds, codes, hashes, afters, limits) l
                       WHERE l.answer IS DISTINCT FROM answers[l.item]);
    END IF;
    FOR alike IN SELECT types[i] AS type, versions[i] AS version, array_agg(ids[i]) AS ids,
                        array_agg(i) AS places
                 FROM generate_series(1, cardinality(ids)) i WHERE versions[i] IS NOT NULL GROUP BY 1, 2
    LOOP
        SELECT array_agg(aggregate_id) AS ids, array_agg(version) AS versions, array_agg(id) AS heads
        INTO stored FROM event
        WHERE aggregate_id = ANY (alike.ids) AND aggregate_type = alike.type
          AND version IN (alike.version, alike.version + 1);
        aggregates := aggregates || ARRAY(
            SELECT i FROM unnest(alike.places) i
            WHERE coalesce((SELECT bool_or(stored.versions[k] <> alike.version
                                           OR stored.heads[k] <> coalesce(heads[i], stored.heads[k]))
                            FROM unnest(array_positions(stored.ids, ids[i])) k),
                           alike.version <> 0));
    END LOOP;
    RETURN NEXT;
    RAISE SQLSTATE 'GE100';  -- which opens the gate
EXCEPTION WHEN SQLSTATE 'GE100' THEN
END $$;

END IF; END $citus$;
