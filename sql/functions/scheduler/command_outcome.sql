-- What has become of a command that was sent: one row, of NULLs if there is no such command.
CREATE OR REPLACE FUNCTION command_outcome(
    wanted uuid, OUT state text, OUT status int, OUT reason text, OUT message text,
    OUT reply_type text, OUT reply json)
LANGUAGE sql STABLE
SET search_path FROM CURRENT
SET enable_seqscan = off
AS $$
    SELECT state, status, reason, message, reply_type, reply FROM scheduled_command WHERE id = wanted
$$;
