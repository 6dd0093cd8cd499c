-- Says how far the primary has got, for has_replayed().
CREATE OR REPLACE FUNCTION bookmark()
RETURNS text
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET enable_seqscan = off
SET jit = off
SET lock_timeout = '100ms'
AS $$
BEGIN
    RETURN concat_ws(' ', pg_current_wal_flush_lsn(),
                     (SELECT position || ' ' || id FROM event ORDER BY position DESC LIMIT 1));
END $$;
