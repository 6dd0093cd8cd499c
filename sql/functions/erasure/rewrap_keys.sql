-- For a change of secret. `keys` has 88 bytes for each subject: its id, and its key wrapped anew. That
-- is stored, unless the subject has been forgotten since. The result has the same form: up to `most`
-- keys as they are stored, of the subjects after this one. With none left, the change is finished.
CREATE OR REPLACE FUNCTION rewrap_keys(secret uuid, keys bytea, after uuid, most int)
RETURNS bytea
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET enable_seqscan = off
SET jit = off
AS $$
DECLARE
    forgotten CONSTANT bytea := decode(repeat('00', 72 /* WRAPPED_KEY_BYTES */), 'hex');
    page bytea;
BEGIN
    IF NOT EXISTS (SELECT FROM gesta_store WHERE secret_check = secret AND previous_check IS NOT NULL) THEN
        RETURN '';
    END IF;
    UPDATE subject s SET key = substr(keys, i + 16, 72 /* WRAPPED_KEY_BYTES */)
    FROM generate_series(1, length(keys), 16 + 72 /* WRAPPED_KEY_BYTES */) i
    WHERE s.id = encode(substr(keys, i, 16), 'hex')::uuid AND s.key <> forgotten;
    SELECT string_agg(uuid_send(id) || key, '' ORDER BY id) INTO page
    FROM (SELECT * FROM subject WHERE id > after AND key <> forgotten ORDER BY id LIMIT most) s;
    IF page IS NULL THEN
        UPDATE gesta_store SET previous_check = NULL;
    END IF;
    RETURN coalesce(page, '');
END $$;
