-- Gives a row if this standby has all that was committed at a bookmark(). The event tells apart one
-- that is as far along in another history, having followed a primary that was replaced.
CREATE OR REPLACE FUNCTION has_replayed(bookmark text)
RETURNS SETOF boolean
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET enable_seqscan = off
SET jit = off
SET lock_timeout = '100ms'
AS $$
DECLARE
    words CONSTANT text[] := string_to_array(bookmark, ' ');
BEGIN
    RETURN QUERY
    SELECT true
    WHERE pg_last_wal_replay_lsn() >= words[1]::pg_lsn
      AND (words[2] IS NULL
           OR EXISTS (SELECT 1 FROM event WHERE position = words[2]::bigint AND id = words[3]::uuid));
END $$;
