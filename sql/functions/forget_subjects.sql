-- Overwrites these subjects' keys, and outdates every state that was read before.
-- `types` are those of the aggregates that get an event to say so. A build will come back to those.
CREATE OR REPLACE FUNCTION forget_subjects(ids uuid[], types text[])
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    unkept int[] := ARRAY(
        SELECT code FROM set_registry
        WHERE state <> 'enforced' AND NOT swept AND kind IN ('constraint', 'index')
          AND aggregate_type = ANY (types));
BEGIN
    INSERT INTO subject (id, key) SELECT unnest(ids), decode(repeat('00', 72), 'hex')
    ON CONFLICT (id) DO UPDATE SET key = excluded.key;
    -- A rollback, a restore or a failover takes the mark back, and no later erasure may repeat it.
    UPDATE gesta_store
    SET erasures = greatest(erasures + 1, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint);

    IF unkept <> '{}' THEN
        PERFORM move_key(5, code, NULL, id, NULL) FROM unnest(unkept) code, unnest(ids) id;
        DELETE FROM set_clash WHERE code = ANY (unkept) AND aggregate_id = ANY (ids);
    END IF;
    -- A listener's or the server's message may quote the event, or its aggregate's state.
    UPDATE parked_event p SET error = '[erased]'
    WHERE p.aggregate_id = ANY (ids)
       OR (event_at(p.aggregate_type, p.aggregate_id, p.version)).subjects && ids;
END $$;
