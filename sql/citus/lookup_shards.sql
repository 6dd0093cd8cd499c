-- As lookup(), which is left the kinds that the coordinator's own tables answer.
DO $citus$ BEGIN IF (SELECT distributed FROM gesta_store) THEN

CREATE OR REPLACE FUNCTION lookup_shards(
    store uuid, kinds int[], codes int[], hashes uuid[], afters uuid[], limits int[])
RETURNS TABLE (item int, answer bytea)
LANGUAGE plpgsql
AS $$
DECLARE
    enforced CONSTANT int[] := ARRAY(SELECT code FROM set_registry
                                     WHERE state = 'enforced' AND store = (SELECT id FROM gesta_store));
    key uuid;
    after uuid;
    most int;
BEGIN
    FOR i IN 1 .. cardinality(kinds) LOOP
        CONTINUE WHEN kinds[i] > 3 /* LOOKUP_MEMBERS */;
        item := i;
        key := hashes[i];
        IF codes[i] <> ALL (enforced) THEN
            answer := NULL;
        ELSIF kinds[i] = 1 /* LOOKUP_OWNER */ THEN
            SELECT int4send(code) || uuid_send(aggregate_id) INTO answer
            FROM set_constraint WHERE hash = key;
            answer := coalesce(answer, '');
        ELSIF kinds[i] = 2 /* LOOKUP_COUNT */ THEN
            SELECT int8send(count(*)) INTO answer FROM set_secondary_index WHERE hash = key;
        ELSE
            after := coalesce(afters[i], '00000000-0000-0000-0000-000000000000');
            most := limits[i];
            SELECT coalesce(string_agg(uuid_send(aggregate_id), ''), '') INTO answer
            FROM (SELECT aggregate_id FROM set_secondary_index WHERE hash = key AND aggregate_id > after
                  ORDER BY aggregate_id LIMIT most) page;
        END IF;
        RETURN NEXT;
        kinds[i] := 0;
    END LOOP;
    IF 3 /* LOOKUP_MEMBERS */ < ANY (kinds) THEN
        RETURN QUERY SELECT * FROM lookup(store, kinds, codes, hashes, afters, limits);
    END IF;
END $$;

END IF; END $citus$;
