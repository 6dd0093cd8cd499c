-- Proposes a decision for a transaction across stores, and gives whether it commits. The first proposal
-- stands. Its coordinator gives the `participants` to commit; anybody may give NULL to abort.
-- With `unless_alive`, the fence of the coordinator's lease, nothing is proposed while that lease is
-- held, so the result may be NULL.
CREATE OR REPLACE FUNCTION decide_transaction(wanted uuid, participants json, unless_alive bigint)
RETURNS boolean
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET enable_seqscan = off
SET jit = off
SET lock_timeout = '500ms'
AS $$
BEGIN
    IF unless_alive IS NULL OR NOT EXISTS (SELECT FROM lease WHERE fence = unless_alive
                                                               AND expires_at > clock_timestamp()) THEN
        INSERT INTO decision (id, stores)
        VALUES (wanted, CASE WHEN participants IS NOT NULL
                             THEN ARRAY(SELECT json_array_elements_text(participants)::uuid) END)
        ON CONFLICT DO NOTHING;
    END IF;

    -- A decision that was only read must be as durable as one that was written.
    PERFORM be_durable(vouch => NOT FOUND);
    RETURN (SELECT stores IS NOT NULL FROM decision WHERE id = wanted);
END $$;
