-- Writes the events that a subject's erasure still lacks: one for each aggregate that find_holders()
-- gives, and last the one in the subject's own stream, which gets `event_id` if that is given. The
-- result is the types of those other aggregates, whose set keys the caller must update.
CREATE OR REPLACE FUNCTION announce_erasure(
    who uuid, metadata json, event_id uuid DEFAULT NULL, recorded timestamptz DEFAULT NULL)
RETURNS text[]
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET enable_seqscan = off
SET jit = off
AS $$
DECLARE
    types text[];
    ids uuid[];
    distinct_types text[];
    is_new boolean;
BEGIN
    SELECT array_agg(type) FILTER (WHERE type <> 'gesta:Subject'),
           array_agg(id) FILTER (WHERE type <> 'gesta:Subject'),
           bool_or(type = 'gesta:Subject')
    INTO types, ids, is_new FROM find_holders(who);

    distinct_types := ARRAY(SELECT DISTINCT unnest(types));
    IF ids IS NOT NULL THEN
        PERFORM join_writers(distinct_types);
        PERFORM drop_unkept_keys(h.type, array_agg(h.id)) FROM unnest(types, ids) h (type, id) GROUP BY h.type;
        PERFORM append_erasure(who, types, ids, format('{"subject":"%s"}', who), metadata, NULL, recorded);
    END IF;

    IF is_new THEN
        PERFORM append_erasure(who, '{gesta:Subject}', ARRAY[who], describe_erasure(who), metadata,
                               event_id, recorded);
    END IF;
    RETURN distinct_types;
END $$;
