-- For a check against a replay: what about `most` aggregates, from id `start` on, hold in these sets,
-- and their versions, in one snapshot. Rows whose aggregate has no events come with version 0.
-- `behind` means that the set is eventual and has yet to handle some of those events. A last row,
-- without a code, has the id that this got to.
CREATE OR REPLACE FUNCTION audit_sets(codes int[], start uuid, most int)
RETURNS TABLE (code int, id uuid, version bigint, behind boolean, hashes bytea)
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
AS $$
#variable_conflict use_column
DECLARE
    ids uuid[];
    upto uuid;
    item set_registry;
    subscription_name text;
    checkpoints bigint[];
BEGIN
    PERFORM refuse_shards('be verified', 'no snapshot spans its nodes');
    IF (SELECT count(*) FROM set_registry WHERE code = ANY (codes) AND state = 'enforced')
       <> cardinality(codes) THEN
        RAISE 'a set has been replaced since the store was opened; upgrade or restart the program'
            USING ERRCODE = 'GE001';
    END IF;
    ids := ARRAY(
        WITH RECURSIVE found (id) AS (
            (SELECT aggregate_id FROM event WHERE aggregate_id >= start ORDER BY aggregate_id LIMIT 1)
            UNION ALL
            SELECT (SELECT aggregate_id FROM event WHERE aggregate_id > f.id ORDER BY aggregate_id LIMIT 1)
            FROM found f WHERE f.id IS NOT NULL)
        SELECT id FROM found WHERE id IS NOT NULL LIMIT most);
    upto := coalesce(ids[most], 'ffffffff-ffff-ffff-ffff-ffffffffffff');
    FOREACH code IN ARRAY codes LOOP
        upto := least(upto,
            (SELECT aggregate_id FROM set_constraint WHERE code = audit_sets.code AND aggregate_id >= start
             ORDER BY aggregate_id OFFSET 10 * most LIMIT 1),
            (SELECT aggregate_id FROM set_secondary_index
             WHERE code = ANY (ARRAY[audit_sets.code]) AND aggregate_id >= start
             ORDER BY code, aggregate_id OFFSET 10 * most LIMIT 1));
    END LOOP;

    FOR item IN SELECT * FROM set_registry WHERE code = ANY (codes) ORDER BY code LOOP
        subscription_name := CASE WHEN item.is_eventual THEN set_subscription(item.name) END;
        checkpoints := ARRAY(SELECT position FROM subscription WHERE name = subscription_name ORDER BY part);
        RETURN QUERY
        SELECT item.code, id, coalesce(head.version, 0),
               subscription_name IS NOT NULL AND head.version IS NOT NULL AND (
                   head.position > coalesce(
                       checkpoints[1 + part_of(id, greatest(1, cardinality(checkpoints)))], 0)
                   OR EXISTS (SELECT FROM parked_event
                              WHERE (subscription, aggregate_id, aggregate_type)
                                  = (subscription_name, id, item.aggregate_type))),
               coalesce(held.hashes, '')
        FROM (SELECT a.id, e.* FROM unnest(ids) a (id),
                     LATERAL (SELECT version, position FROM event
                              WHERE aggregate_id = a.id AND aggregate_type = item.aggregate_type
                              ORDER BY version DESC LIMIT 1) e
              WHERE a.id <= upto) head
        FULL JOIN (SELECT aggregate_id AS id, string_agg(uuid_send(hash), '' ORDER BY hash) AS hashes
                   FROM (SELECT aggregate_id, hash FROM set_constraint
                         WHERE code = item.code AND aggregate_id BETWEEN start AND upto
                         UNION ALL
                         -- As in read_batch(), the order rules out a scan of the whole primary key.
                         (SELECT aggregate_id, hash FROM set_secondary_index
                          WHERE code = ANY (ARRAY[item.code]) AND aggregate_id BETWEEN start AND upto
                          ORDER BY code, aggregate_id)) k
                   GROUP BY aggregate_id) held USING (id)
        ORDER BY id;
    END LOOP;
    RETURN QUERY SELECT NULL::int, upto, NULL::bigint, NULL::boolean, NULL::bytea;
END $$;
