-- Those of these subjects that have been forgotten.
CREATE OR REPLACE FUNCTION find_forgotten(ids uuid[])
RETURNS SETOF uuid
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
SET enable_seqscan = off
SET jit = off
AS $$
BEGIN
    RETURN QUERY
    SELECT id FROM subject
    WHERE id = ANY (ids) AND key = decode(repeat('00', 72 /* WRAPPED_KEY_BYTES */), 'hex');
END $$;
