-- Has this transaction's commit wait for the disk and for any synchronous standby, and lets the
-- client hear the warning with which the server ends that wait early.
--
-- After such an early end, or a crash, others see a commit that the standby may lack. A transaction
-- that is to `vouch` for what it has read writes to the WAL, behind that commit, so that it waits.
CREATE OR REPLACE FUNCTION be_durable(vouch boolean)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    IF current_setting('client_min_messages') = 'error' THEN
        PERFORM set_config('client_min_messages', 'warning', true);
    END IF;
    IF vouch AND current_setting('synchronous_standby_names') <> '' THEN
        PERFORM pg_logical_emit_message(true, 'gesta', '');
    END IF;
END $$;
