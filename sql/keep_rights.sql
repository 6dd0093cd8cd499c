-- What an installation has made belongs to the store's owner, and the store's users may use it.
DO $$
DECLARE
    is_upgrade CONSTANT boolean :=
        current_setting('gesta.installed_by') <> current_setting('gesta.library');
    owner CONSTANT regrole := (SELECT relowner FROM pg_class WHERE oid = 'gesta_store'::regclass);
    functions CONSTANT oid[] := ARRAY(
        SELECT d.function FROM function_digests(current_schema) d, gesta_store s
        WHERE s.functions ? d.signature);
    object text;
    role record;
BEGIN
    IF current_setting('gesta.installed')::int = 0 THEN
        RETURN;
    END IF;

    -- The installer may be a superuser, or a member of the owner.
    FOR object IN SELECT 'TABLE ' || oid::regclass::text FROM pg_class
                  WHERE relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema)
                    AND relname = ANY (library_tables()) AND relowner <> owner
                  UNION ALL
                  SELECT 'FUNCTION ' || oid::regprocedure::text FROM pg_proc
                  WHERE oid = ANY (functions) AND proowner <> owner LOOP
        EXECUTE format('ALTER %s OWNER TO %s', object, owner);
    END LOOP;

    -- A user is a role that can read the events and their keys already, so nothing is disclosed to it.
    -- Rights on functions alone make no user, since default privileges hand those out widely.
    FOR role IN SELECT name, bool_or(privilege_type = 'INSERT') AS writes
                FROM aclexplode((SELECT relacl FROM pg_class WHERE oid = 'event'::regclass)),
                     coalesce((SELECT rolname FROM pg_roles WHERE oid = grantee), 'public') name
                WHERE grantee <> owner
                GROUP BY name LOOP
        CONTINUE WHEN NOT (has_schema_privilege(role.name, current_schema, 'USAGE')
                           AND has_table_privilege(role.name, 'event', 'SELECT')
                           AND has_table_privilege(role.name, 'subject', 'SELECT'));
        IF is_upgrade OR EXISTS (SELECT FROM unnest(functions) f
                                 WHERE NOT has_function_privilege(role.name, f, 'EXECUTE')) THEN
            PERFORM grant_rights(role.name, role.writes);
        END IF;
    END LOOP;
END $$;
