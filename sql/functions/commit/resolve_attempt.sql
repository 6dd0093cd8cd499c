-- Finds out what became of a commit_batch() whose answer was lost. It waits for the attempt if that
-- is running, and bars it if it is still on its way, so the answer is final. The lists name one
-- event of each command or, with a NULL type, its token. The result is the commands that committed.
-- It always writes, so a synchronous standby has what it found by the time that it has committed.
CREATE OR REPLACE FUNCTION resolve_attempt(
    attempt uuid, commands int[], types text[], ids uuid[], versions bigint[], event_ids uuid[])
RETURNS SETOF int
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET enable_seqscan = off
SET jit = off
SET lock_timeout = '500ms'
AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(uuid_hash_extended(attempt, 0));
    INSERT INTO abandoned_attempt (id) VALUES (attempt) ON CONFLICT DO NOTHING;
    PERFORM be_durable(vouch => NOT FOUND);
    PERFORM await_shards();
    RETURN QUERY
    SELECT c.command
    FROM unnest(commands, types, ids, versions, event_ids) c (command, type, id, version, event_id)
    WHERE c.event_id = (event_at(c.type, c.id, c.version)).id
       OR (c.type IS NULL
           AND resolve_attempt.attempt = (SELECT t.attempt FROM token t WHERE t.hash = c.id));
END $$;
