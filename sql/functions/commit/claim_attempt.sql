-- Keeps a statement that is sent twice from taking effect twice. True for the first transaction to
-- claim this id. It waits for another that is under way, so false is final: that one has committed.
CREATE OR REPLACE FUNCTION claim_attempt(attempt uuid)
RETURNS boolean
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET lock_timeout = '500ms'
AS $$
DECLARE
    is_first boolean;
BEGIN
    -- The transaction stays open, and a client that stalls must not hold its locks.
    PERFORM set_config('idle_in_transaction_session_timeout', '5s', true);

    INSERT INTO abandoned_attempt (id) VALUES (attempt) ON CONFLICT DO NOTHING;
    is_first := FOUND;
    PERFORM be_durable(vouch => NOT is_first);
    RETURN is_first;
END $$;
