-- Those of these subjects that have been forgotten.
CREATE OR REPLACE FUNCTION find_forgotten(ids json)
RETURNS SETOF uuid
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
SET enable_seqscan = off
SET jit = off
AS $$
BEGIN
    RETURN QUERY
    SELECT id FROM subject
    WHERE id = ANY (ARRAY(SELECT json_array_elements_text(ids)::uuid)) AND key = decode(repeat('00', 72), 'hex');
END $$;
