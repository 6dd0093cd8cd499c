-- The wrapped keys of those of these subjects that have one: 88 bytes for each, its id and its key.
CREATE OR REPLACE FUNCTION read_keys(ids json)
RETURNS bytea
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
SET enable_seqscan = off
SET jit = off
AS $$
BEGIN
    RETURN (SELECT coalesce(string_agg(uuid_send(id) || key, ''), '') FROM subject
            WHERE id = ANY (ARRAY(SELECT json_array_elements_text(ids)::uuid)));
END $$;
