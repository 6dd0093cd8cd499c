-- Gives a row that is `building` to each declaration that lacks a code or whose set is `rebuilt`. The
-- rows of an earlier try are kept if they are just the same and not `outdated`, and else retired.
CREATE OR REPLACE FUNCTION begin_sets(wanted set_registry[], rebuilt text[], outdated int[])
RETURNS set_registry[]
LANGUAGE plpgsql
AS $$
DECLARE
    places int[] := ARRAY(SELECT ordinality FROM unnest(wanted) WITH ORDINALITY
                          WHERE code IS NULL OR (kind <> 'handler' AND name = ANY (rebuilt)));
    earlier int[] := ARRAY(
        SELECT code FROM set_registry
        WHERE state = 'building' AND EXISTS (
            SELECT FROM unnest(places) p
            WHERE (wanted[p]).aggregate_type = aggregate_type OR (wanted[p]).name = name));
    settled bigint := horizon();
    begun bigint := (SELECT coalesce(max(position), 0) FROM event WHERE position <= settled);
    resumed set_registry[] := wanted;
    item set_registry;
    place int;
    added int[] := '{}';
BEGIN
    FOREACH place IN ARRAY places LOOP
        SELECT r.* INTO item FROM set_registry r, (SELECT (wanted[place]).*) w
        WHERE r.code = ANY (earlier) AND r.code <> ALL (outdated)
          AND (r.kind, r.name, r.aggregate_type, r.definition, r.secret_check, r.unicode)
            = (w.kind, w.name, w.aggregate_type, w.definition, w.secret_check, w.unicode);
        resumed[place] := item;
    END LOOP;
    IF rebuilt <> '{}' AND cardinality(earlier) = cardinality(places)
       AND NOT EXISTS (SELECT FROM unnest(resumed) WHERE code IS NULL)
       AND (SELECT count(DISTINCT (reached, since)) FROM set_registry WHERE code = ANY (earlier)) = 1 THEN
        RETURN resumed;
    END IF;

    UPDATE set_registry SET state = 'retired' WHERE code = ANY (earlier);
    FOREACH place IN ARRAY places LOOP
        item := wanted[place];
        INSERT INTO set_registry (kind, name, aggregate_type, definition, is_eventual, is_folded,
                                  secret_check, unicode, state, generation, since)
        SELECT item.kind, item.name, item.aggregate_type, item.definition, item.is_eventual,
               item.is_folded, item.secret_check, item.unicode, 'building',
               coalesce(max(r.generation) FILTER (
                            WHERE r.code = ANY (added) OR (rebuilt = '{}' AND set_may_share_keys(r, item))),
                        max(r.generation) + 1, 0),
               begun
        FROM set_registry r WHERE r.name = item.name AND r.kind IN ('constraint', 'index')
        RETURNING * INTO item;
        wanted[place] := item;
        added := added || item.code;
    END LOOP;
    RETURN wanted;
END $$;
