-- Begins the switch-over of a build, in a transaction that the server ends if its client then stays
-- silent for `hold_ms`. It shuts out the writers of the sets' aggregate types, or all writers if
-- `secret` is to replace the store's.
--
-- Gives the log's last position, or NULL as lock_sets() gives false. The events of those types are
-- final up to there, even if other types' commits hold the horizon back, and whatever becomes of the
-- lock: none is under way now, and later ones get higher positions.
CREATE OR REPLACE FUNCTION lock_build(codes int[], secret uuid, hold_ms int)
RETURNS bigint
LANGUAGE plpgsql
SET search_path FROM CURRENT
AS $$
BEGIN
    PERFORM set_config('idle_in_transaction_session_timeout', hold_ms::text, true);
    IF NOT lock_changes(ARRAY(SELECT r FROM set_registry r WHERE code = ANY (codes) AND state = 'building'),
                        secret) THEN
        RETURN NULL;
    END IF;
    RETURN coalesce((SELECT max(position) FROM event), 0);
END $$;
