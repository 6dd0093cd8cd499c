-- For import_batch(), whose lists these are: the version under which each event, or another in its
-- place, is stored already; or NULL. `heads` has each aggregate's last version, and `natives` the
-- last that imported_event may lack. It is STABLE so as to share the snapshot of find_imports(), which
-- holds no locks and could not find an event that was matched in a later one.
CREATE OR REPLACE FUNCTION match_events(
    seeks_ids boolean, aggregate_name text[], aggregate_key uuid[], heads bigint[], natives bigint[],
    event_aggregate int[], event_id uuid[], event_version bigint[])
RETURNS bigint[]
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    matches bigint[] := ARRAY(
        SELECT CASE WHEN event_version[i] <= heads[event_aggregate[i]] THEN event_version[i]
                    WHEN seeks_ids THEN (SELECT version FROM imported_event WHERE id = event_id[i]) END
        FROM generate_series(1, cardinality(event_id)) i);
    hit record;
BEGIN
    -- An event without a version may be one that the store's own writers made.
    IF 0 < ANY (natives) AND (0 < ALL (event_version)) IS NULL THEN
        FOR hit IN
            SELECT min(place) AS place, min(version) AS version
            FROM (SELECT id, place, NULL::bigint AS version
                  FROM unnest(event_id) WITH ORDINALITY s (id, place)
                  UNION ALL
                  SELECT e.id, NULL, e.version
                  FROM (SELECT DISTINCT a FROM unnest(event_aggregate, event_version, matches) s (a, v, m)
                        WHERE v IS NULL AND m IS NULL AND natives[a] > 0) s,
                       LATERAL (SELECT id, version FROM event
                                WHERE aggregate_id = aggregate_key[a] AND aggregate_type = aggregate_name[a]
                                  AND version <= natives[a] OFFSET 0) e) both_sides
            GROUP BY id HAVING count(place) > 0 AND count(version) > 0
        LOOP
            matches[hit.place] := coalesce(matches[hit.place], hit.version);
        END LOOP;
    END IF;
    RETURN matches;
END $$;
