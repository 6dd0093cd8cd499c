-- For an upgrade and for `admin encrypt`: removes the messages of failures, and the names of sent
-- commands, that are stored unencrypted. Their writer did not record whose data they might quote. Only
-- the status shows them, and what still fails gets a new message at its next try.
CREATE OR REPLACE FUNCTION remove_plain_messages()
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET jit = off
AS $$
DECLARE
    removed CONSTANT text := 'this message was removed, since it might have quoted personal data';
    sealed CONSTANT text := '%' || chr(10) || '%sealed:%';
BEGIN
    UPDATE subscription SET error = removed WHERE error NOT LIKE sealed;
    UPDATE parked_event SET error = removed WHERE error NOT LIKE sealed;
    UPDATE scheduled_command SET message = removed WHERE message NOT LIKE sealed;
    UPDATE scheduled_command SET name = NULL WHERE name IS NOT NULL AND saga_of(type) IS NULL;
END $$;
