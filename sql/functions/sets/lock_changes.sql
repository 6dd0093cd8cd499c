-- lock_sets(), for all that enforce_sets() would change in putting these rows and this secret in force.
CREATE OR REPLACE FUNCTION lock_changes(changes set_registry[], secret uuid)
RETURNS boolean
LANGUAGE plpgsql
AS $$
BEGIN
    -- Any command may wrap a subject's key with the secret.
    IF secret <> (SELECT secret_check FROM gesta_store) THEN
        RETURN lock_sets(NULL);
    END IF;
    RETURN lock_sets(ARRAY(SELECT aggregate_type FROM unnest(changes)),
                     ARRAY(SELECT name FROM unnest(changes) WHERE kind <> 'handler'));
END $$;
