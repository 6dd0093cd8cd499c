-- Has this transaction's commit wait for the disk and for any synchronous standby, and lets the
-- client hear the warning with which the server ends that wait early.
--
-- After such an early end, or a crash, others see a commit that the standby may lack. A transaction
-- that reports such a commit as done must `vouch` for it. It then writes a record to the WAL, after that
-- commit's, and so its own commit waits until the standby has both.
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
