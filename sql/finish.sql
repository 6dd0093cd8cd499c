-- Records who installed the store and what its functions then were, for the check at open, and puts
-- its sequences right.
DO $$
DECLARE
    library CONSTANT int := current_setting('gesta.library');
    behind record;
BEGIN
    -- The schema may hold users' functions too. The store's are those that this transaction wrote.
    UPDATE gesta_store
    SET installed_by = library,
        oldest_library = oldest_library(),
        script = nullif(current_setting('gesta.script', true), '')::uuid,
        functions = (SELECT jsonb_object_agg(d.signature, d.digest)
                     FROM function_digests(current_schema) d JOIN pg_proc p ON p.oid = d.function
                     WHERE age(p.xmin) <= 0);

    -- Commits draw from the sequence under this lock, so none can overtake the new value.
    IF EXISTS (SELECT FROM find_sequences_behind()) THEN
        PERFORM pg_advisory_xact_lock('set_registry'::regclass::oid::int, 0);
        FOR behind IN SELECT * FROM find_sequences_behind() LOOP
            PERFORM setval(behind.sequence, behind.used);
        END LOOP;
    END IF;
END $$;
