-- The sequences that would give a number again, each with the highest that is in use. Logical
-- replication copies a store's rows but not its sequences. The rows are read from a snapshot and the
-- sequences as they are now, so a commit in between cannot make one look behind.
--
-- Leases' fences are not here: see next_fence().
CREATE OR REPLACE FUNCTION find_sequences_behind()
RETURNS TABLE (sequence regclass, used bigint)
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
AS $$
DECLARE
    last CONSTANT bigint := coalesce((SELECT max(position) FROM event), 0);
BEGIN
    RETURN QUERY
    SELECT tableoid::regclass, needed
    FROM event_position, greatest(last, (SELECT max(greatest(since, until)) FROM event_shape)) needed
    WHERE NOT is_called OR last_value < needed
    UNION ALL
    SELECT tableoid::regclass, needed
    FROM set_registry_code_seq, (SELECT max(code) AS needed FROM set_registry) r
    WHERE needed > CASE WHEN is_called THEN last_value ELSE 0 END
    UNION ALL
    SELECT tableoid::regclass, needed
    FROM event_shape_id_seq, (SELECT max(id) AS needed FROM event_shape) s
    WHERE needed > CASE WHEN is_called THEN last_value ELSE 0 END;
END $$;
