-- Version 2: the messages of failures and the names of sent commands may quote personal data.
--
-- Format 1 stored messages in plain text, and did not record whose data they might quote. They only
-- explain a failure, and nothing is decided by them. So a store that has personal data loses them:
-- those of sagas here, and the others in past_erasures.sql.
DO $$
DECLARE
    removed CONSTANT text := 'the upgrade removed this message, which might have quoted personal data';
    json_text CONSTANT text := '"(?:[^"\\]|\\.)*"';
    step_changed CONSTANT text := format(
        '^(\{"step":%1$s,"phase":"[A-Za-z]+"(?:,"failure":%1$s)?),"message":%1$s\}$', json_text);
BEGIN
    IF current_setting('gesta.installed')::int >= 2 THEN
        RETURN;
    END IF;

    -- A name is found by its hash, so that the name itself need not be kept.
    ALTER TABLE scheduled_command ADD name_hash bytea, ALTER name_hash SET STATISTICS 0;
    UPDATE scheduled_command SET name_hash = sha256(convert_to(name, 'UTF8')) WHERE name IS NOT NULL;
    DROP INDEX scheduled_command_by_name;
    CREATE UNIQUE INDEX scheduled_command_by_name ON scheduled_command (name_hash)
        WHERE name_hash IS NOT NULL;

    -- The store of a saga's remote step may have no personal data but what this quotes.
    UPDATE token SET reply = json_build_object('reason', reply -> 'reason', 'message', removed)
    WHERE reply_type = 'gesta_called_off' AND reply ->> 'reason' <> 'TimedOut';

    IF NOT EXISTS (SELECT FROM subject) THEN
        RETURN;
    END IF;

    DELETE FROM token WHERE expires_at <= now();

    -- A saga's state is made without the message, so its history means what it did. An
    -- application's own event of this name has no SagaStarted beside it.
    UPDATE event e
    SET data = regexp_replace(data::text, step_changed, '\1}')::json,
        size = size - octet_length(data::text)
                    + octet_length(regexp_replace(data::text, step_changed, '\1}'))
    WHERE type = 'StepChanged' AND data::text ~ step_changed
      AND data::text NOT LIKE '%,"message":"the step''s timeout passed"}'
      AND EXISTS (SELECT FROM event s
                  WHERE s.aggregate_id = e.aggregate_id AND s.aggregate_type = e.aggregate_type
                    AND s.type = 'SagaStarted');
END $$;
