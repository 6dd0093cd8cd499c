-- Records who installed the store and what its functions then were, for the check at open; puts its
-- sequences right; and after an upgrade gives roles their rights on what is new.
DO $$
DECLARE
    library CONSTANT int := current_setting('gesta.library');
    installed_by CONSTANT int := current_setting('gesta.installed_by');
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

    -- A role that can store events, or was given the readers' rights, keeps what it could do.
    IF installed_by NOT IN (0, library) THEN
        PERFORM grant_rights(CASE grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(grantee) END,
                             bool_or(writes))
        FROM (SELECT a.grantee, true AS writes FROM pg_class c, aclexplode(c.relacl) a
              WHERE c.oid = 'event'::regclass AND a.privilege_type = 'INSERT' AND a.grantee <> c.relowner
              UNION ALL
              SELECT a.grantee, false FROM pg_proc p, aclexplode(p.proacl) a
              WHERE p.oid = 'find_changes(text)'::regprocedure AND a.grantee NOT IN (0, p.proowner)) roles
        GROUP BY grantee;
    END IF;
END $$;
