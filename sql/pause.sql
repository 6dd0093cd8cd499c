-- Before an upgrade, waits for the commits under way and keeps everybody else out until it ends. So
-- an older library's commit is either over by then, or finds the store upgraded and is refused.
--
-- Whoever waits for a lock holds up all who come after it. Behind a dump or a long transaction that
-- would stop the store, so each try is brief, lets go of what it got, and leaves the store a turn.
DO $$
DECLARE
    installed_by CONSTANT int := current_setting('gesta.installed_by');
    wait_ms CONSTANT bigint := coalesce(nullif(current_setting('gesta.wait_ms', true), ''), '30000');
    -- From the transaction's start, or each installer in a queue would add its whole time to the next's.
    until CONSTANT timestamptz := now() + wait_ms * interval '1 ms';
    lock_timeout CONSTANT text := current_setting('lock_timeout');
BEGIN
    IF installed_by IN (0, current_setting('gesta.library')::int) THEN
        RETURN;
    END IF;
    -- Citus cannot change a function after it has reached the shards over several connections.
    PERFORM set_config('citus.multi_shard_modify_mode', 'sequential', true) FROM gesta_store
    WHERE distributed;

    LOOP
        BEGIN
            PERFORM set_config('lock_timeout', '200ms', true);
            PERFORM pg_advisory_xact_lock('set_registry'::regclass::oid::int, 0);
            LOCK event, gesta_store, imported_event, set_registry, event_shape, set_constraint, set_clash,
                 set_secondary_index, subject, abandoned_attempt, token, token_sweep, lease, sql_setup,
                 decision, subscription, subscriber, parked_event, scheduled_command, snapshot;
            EXIT;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            IF clock_timestamp() > until THEN
                RAISE 'schema "%" cannot be upgraded while a dump, an export, or an open or prepared transaction uses it; let that end, or settle what is in doubt with the installed version''s `gesta recover`, and try again',
                    current_schema USING ERRCODE = 'lock_not_available';
            END IF;
        END;
        PERFORM pg_sleep(0.2 + 0.4 * random());
    END LOOP;
    PERFORM set_config('lock_timeout', lock_timeout, true);
END $$;
