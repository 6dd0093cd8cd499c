-- As the functions of these names in functions/, without ctid, which means nothing across shards.
DO $citus$ BEGIN IF (SELECT distributed FROM gesta_store) THEN

CREATE OR REPLACE FUNCTION drop_keys(
    released uuid[], hashes uuid[], ids uuid[], codes int[], released_ids uuid[], released_codes int[])
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    entries record;
BEGIN
    IF EXISTS (SELECT FROM find_waiting(released)) THEN
        PERFORM release_keys(released, released_ids, released_codes);
    ELSIF released IS NOT NULL THEN
        DELETE FROM set_constraint WHERE hash = ANY (released);
    END IF;
    FOR entries IN SELECT hash, code, array_agg(id) AS ids
                   FROM unnest(hashes, ids, codes) e (hash, id, code) GROUP BY hash, code LOOP
        DELETE FROM set_secondary_index
        WHERE hash = entries.hash AND aggregate_id = ANY (entries.ids) AND code = entries.code;
    END LOOP;
END $$;

CREATE OR REPLACE FUNCTION drop_holders(set_code int, ids uuid[])
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    freed uuid[];
BEGIN
    DELETE FROM set_clash WHERE code = set_code AND aggregate_id = ANY (ids);
    WITH gone AS (DELETE FROM set_constraint WHERE code = set_code AND aggregate_id = ANY (ids)
                  RETURNING hash)
    SELECT array_agg(hash) INTO freed FROM gone;
    PERFORM pass_keys(freed);

    DELETE FROM set_secondary_index WHERE code = set_code AND aggregate_id = ANY (ids);
END $$;

-- It goes by whole aggregates, and so may delete more than `most`.
CREATE OR REPLACE FUNCTION sweep_rows(name text, gone int, most int)
RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    ids uuid[];
BEGIN
    EXECUTE format('SELECT array_agg(aggregate_id) FROM (SELECT aggregate_id FROM %I '
                   'WHERE code = $1 ORDER BY aggregate_id LIMIT $2) page', name)
    INTO ids USING gone, most;
    EXECUTE format('DELETE FROM %I WHERE code = $1 AND aggregate_id = ANY ($2)', name) USING gone, ids;
    RETURN coalesce(cardinality(ids), 0) = most;
END $$;

END IF; END $citus$;
