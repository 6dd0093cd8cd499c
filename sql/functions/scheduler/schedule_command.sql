-- Stores a command for workers, in place of any of that name; with a NULL type, only cancels that.
-- The name is found by its hash. `shown_name` is the same, or NULL if it may quote personal data.
CREATE OR REPLACE FUNCTION schedule_command(
    new_id uuid, new_name text, new_type text, body json, at timestamptz, after_ms bigint,
    new_lane int, call_metadata json, shown_name text DEFAULT NULL)
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET enable_seqscan = off
AS $$
DECLARE
    due timestamptz := coalesce(at, clock_timestamp()) + after_ms * interval '1 ms';
    hash bytea := sha256(convert_to(new_name, 'UTF8'));
BEGIN
    IF new_type IS NULL THEN
        DELETE FROM scheduled_command WHERE name_hash = hash;
        RETURN;
    END IF;
    INSERT INTO scheduled_command (id, name_hash, name, type, command, metadata, lane, due_at, try_at)
    VALUES (new_id, hash, shown_name, new_type, body, call_metadata, new_lane, due, due)
    ON CONFLICT (name_hash) WHERE name_hash IS NOT NULL DO UPDATE
    SET id = new_id, name = shown_name, type = new_type, command = body, metadata = call_metadata,
        lane = new_lane, due_at = due, try_at = due, state = 'waiting', attempts = 0, claims = 0,
        message = NULL;
END $$;
