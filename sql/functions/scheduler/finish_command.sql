-- Records what became of a command, in the transaction of its effects. It gives a row only if the
-- command was still waiting; without one that transaction is rolled back, which is why a command
-- takes effect once (see handlers/scheduler/task.c). Its new state is
--
--     waiting  it is tried again after `pause_ms`
--     parked   it is set aside until retry_parked()
--     done     its outcome is kept for `pause_ms`
--     NULL     it is deleted
CREATE OR REPLACE FUNCTION finish_command(
    wanted uuid, new_state text, pause_ms bigint, tries int, new_status int, new_reason text,
    new_message text, new_reply_type text, new_reply json)
RETURNS SETOF boolean
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET enable_seqscan = off
AS $$
BEGIN
    -- `state || ''` keeps the planner from the index of waiting commands, so it goes by the id.
    IF new_state IS NULL THEN
        RETURN QUERY
        DELETE FROM scheduled_command WHERE id = wanted AND state || '' = 'waiting' RETURNING true;
        RETURN;
    END IF;
    RETURN QUERY
    UPDATE scheduled_command
    SET state = new_state, claims = 0,
        try_at = clock_timestamp() + pause_ms * interval '1 ms',
        attempts = tries, status = new_status, reason = new_reason, message = new_message,
        reply_type = new_reply_type, reply = new_reply,
        name = CASE WHEN new_state <> 'done' THEN name END,
        name_hash = CASE WHEN new_state <> 'done' THEN name_hash END,
        command = CASE WHEN new_state <> 'done' THEN command END
    WHERE id = wanted AND state || '' = 'waiting'
    RETURNING true;
END $$;
