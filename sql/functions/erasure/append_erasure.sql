-- Appends an event of a subject's erasure to each of these aggregates, whose locks the caller holds.
--
-- Unless `event_id` is given, an event's id is a hash of the subject and of the event before. So a store
-- and its copy, each of which is upgraded by itself, still have the same events.
CREATE OR REPLACE FUNCTION append_erasure(
    who uuid, types text[], ids uuid[], payload text, meta json, event_id uuid, recorded timestamptz)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    head record;
    versions bigint[];
    event_ids uuid[];
    holds CONSTANT text := 'gesta.holds_' || 'event_position'::regclass::oid;
    drawn bigint;
BEGIN
    FOR i IN 1 .. cardinality(ids) LOOP
        SELECT version, id INTO head FROM event
        WHERE aggregate_id = ids[i] AND aggregate_type = types[i] ORDER BY version DESC LIMIT 1;
        versions[i] := coalesce(head.version, 0) + 1;
        event_ids[i] := coalesce(
            event_id,
            encode(substr(sha256(uuid_send(who) || coalesce(uuid_send(head.id), '')), 1, 16), 'hex')::uuid);
    END LOOP;

    -- For horizon(), as in commit_batch(). One lock does for a whole transaction, which may have more
    -- erasures than the server has room for locks.
    IF current_setting(holds, true) IS DISTINCT FROM 'on' THEN
        PERFORM set_config(holds, 'on', true);
        SELECT last_value INTO drawn FROM event_position
        WHERE pg_advisory_xact_lock_shared(tableoid::int, last_value::bit(32)::int) IS NOT NULL;
        IF drawn = 0 THEN
            PERFORM check_positions();
        END IF;
    END IF;

    recorded := coalesce(recorded, clock_timestamp());
    INSERT INTO event (position, version, recorded_at, id, aggregate_id, size, aggregate_type,
                       type, data, metadata, subjects)
    SELECT nextval('event_position'), version, recorded, id, aggregate_id,
           octet_length(payload) + coalesce(octet_length(meta::text), 0), aggregate_type,
           CASE WHEN aggregate_id = who THEN 'gesta:Forgotten' ELSE 'gesta:Redacted' END,
           payload::json, meta, ARRAY[who]
    FROM (SELECT unnest(versions) AS version, unnest(event_ids) AS id, unnest(ids) AS aggregate_id,
                 unnest(types) AS aggregate_type) e;
END $$;
