-- in_doubt(), for a caller who is about to acknowledge a commit across stores. This transaction
-- waits for any synchronous standby, so a branch that it does not list has ended there too, and no
-- failover brings it back.
CREATE OR REPLACE FUNCTION durably_in_doubt()
RETURNS TABLE (id uuid, decider uuid, fence bigint, since timestamptz)
LANGUAGE plpgsql
SET search_path FROM CURRENT
AS $$
BEGIN
    RETURN QUERY SELECT * FROM in_doubt();
    PERFORM be_durable(vouch => true);
END $$;
