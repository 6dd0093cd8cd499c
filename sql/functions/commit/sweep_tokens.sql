-- Deletes up to `most` expired tokens, unless another session is at it. It starts where the last
-- sweep ended, since the index keeps deleted rows until the next vacuum.
CREATE OR REPLACE FUNCTION sweep_tokens(most int)
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
SET lock_timeout = '100ms'
AS $$
DECLARE
    since timestamptz;
    reached timestamptz;
BEGIN
    SELECT swept_to INTO since FROM token_sweep FOR UPDATE SKIP LOCKED;
    PERFORM set_config('synchronous_commit', 'off', true);
    WITH gone AS (
        DELETE FROM token
        WHERE ctid = ANY (ARRAY(SELECT ctid FROM token WHERE expires_at BETWEEN since AND now()
                                ORDER BY expires_at LIMIT most FOR UPDATE SKIP LOCKED))
        RETURNING expires_at)
    SELECT max(expires_at) INTO reached FROM gone;
    -- One sweep in a thousand starts over, for tokens that committed late or were locked.
    IF reached IS NOT NULL THEN
        UPDATE token_sweep SET swept_to = CASE WHEN random() < 0.001 THEN '-infinity' ELSE reached END;
    END IF;
END $$;
