-- Raises an error unless the store has this secret, none yet, or the `previous` one.
-- Gives false if it has the previous one.
CREATE OR REPLACE FUNCTION check_secret(secret uuid, previous uuid)
RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    store gesta_store;
BEGIN
    IF (SELECT secret_check FROM gesta_store) IS NULL THEN
        UPDATE gesta_store SET secret_check = secret WHERE secret_check IS NULL;
    END IF;
    SELECT * INTO STRICT store FROM gesta_store;
    IF store.secret_check <> secret AND store.secret_check IS DISTINCT FROM previous THEN
        RAISE 'the secret is not this store''s; open it with the same secret, or with none if it had none'
            USING ERRCODE = 'GE001';
    END IF;
    IF store.previous_check <> coalesce(previous, secret)
       OR (store.previous_check IS NOT NULL AND store.secret_check <> secret) THEN
        RAISE 'a change of the store''s secret is unfinished; open it with both of those secrets again'
            USING ERRCODE = 'GE001';
    END IF;
    RETURN store.secret_check = secret;
END $$;
