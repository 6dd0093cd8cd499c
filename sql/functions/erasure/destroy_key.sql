-- Overwrites a subject's key with zeros. The caller holds the subject's lock.
CREATE OR REPLACE FUNCTION destroy_key(who uuid)
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
AS $$
BEGIN
    PERFORM refuse_plain(who);
    INSERT INTO subject AS s (id, key) VALUES (who, decode(repeat('00', 72 /* WRAPPED_KEY_BYTES */), 'hex'))
    ON CONFLICT (id) DO UPDATE SET key = excluded.key WHERE s.key <> excluded.key;
END $$;
