-- For commit_batch(): the places of the aggregates that are not at the version and last event given,
-- and of the look-ups whose answer has changed. `lookups_locked` says that no commit can change those.
-- It is planned as a part of its caller's statement, and so shares that one's snapshot.
CREATE OR REPLACE FUNCTION find_outdated(
    store uuid, types text[], ids uuid[], versions bigint[], heads uuid[], lookups_locked boolean,
    answers bytea[], kinds int[], codes int[], hashes uuid[], afters uuid[], limits int[])
RETURNS TABLE (aggregates int[], lookups int[])
LANGUAGE sql STABLE
AS $$
    SELECT ARRAY(SELECT i FROM generate_series(1, cardinality(ids)) i
                 WHERE coalesce(
                     (SELECT e.version <> versions[i] OR e.id <> coalesce(heads[i], e.id)
                      FROM event e
                      WHERE versions[i] IS NOT NULL AND e.aggregate_id = ids[i]
                        AND e.aggregate_type = types[i]
                      ORDER BY e.version DESC LIMIT 1),
                     versions[i] <> 0)),
           CASE WHEN kinds IS NOT NULL THEN
               changed_lookups(store, answers, kinds, codes, hashes, afters, limits)
           END
$$;
