-- Waits for other installers, makes the schema that the setting gesta.schema names, and turns the
-- search path to it. Each function keeps that path, so none depends on its caller's.
--
-- It leaves these settings for the files that follow:
--
--     gesta.library       this library's version as one number: 1.2.3 is 1002003
--     gesta.installed     the store's format, or 0 if there is no store yet
--     gesta.installed_by  the library that last installed it, or 0
DO $$
DECLARE
    known CONSTANT int := 2 /* SCHEMA_VERSION */;
    library CONSTANT int := 2000 /* LIBRARY_VERSION */;
    target CONSTANT text := current_setting('gesta.schema');
    installed int := 0;
    installed_by int := 0;
BEGIN
    IF octet_length(target) NOT BETWEEN 1 AND 63 /* SCHEMA_BYTES */ OR target = '$user'
       OR target ~ '[[:cntrl:]]' THEN
        RAISE 'a schema name is 1 to 63 bytes without control characters, and not "$user"'
            USING ERRCODE = 'invalid_name';
    END IF;
    PERFORM set_config('search_path', format('%I, pg_temp', target), true);
    PERFORM pg_advisory_xact_lock(x'67657331'::int, hashtext(target));

    -- CREATE SCHEMA IF NOT EXISTS would demand the right to create one even when it is there.
    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = target) THEN
        EXECUTE format('CREATE SCHEMA %I', target);
    END IF;
    IF NOT has_schema_privilege(target, 'USAGE') OR NOT has_schema_privilege(target, 'CREATE') THEN
        RAISE 'role % may not create objects in schema "%"', current_user, target
            USING ERRCODE = 'insufficient_privilege';
    END IF;

    IF EXISTS (SELECT FROM pg_tables WHERE schemaname = target AND tablename = 'gesta_store') THEN
        -- Through JSON, since format 1 has no such column.
        SELECT s.version, coalesce((to_jsonb(s) ->> 'installed_by')::int, 1000)
        INTO STRICT installed, installed_by FROM gesta_store s;
    ELSIF current_setting('server_encoding') <> 'UTF8' THEN
        RAISE 'the database''s encoding is %, which cannot hold every event; use a UTF8 database',
            current_setting('server_encoding') USING ERRCODE = 'GE001';
    END IF;
    IF installed > known THEN
        RAISE 'schema "%" is at version % but this build knows %; upgrade the application',
            target, installed, known USING ERRCODE = 'GE001';
    END IF;
    IF installed_by > library THEN
        RAISE 'schema "%" was installed by a newer Gesta, whose functions this would undo; migrate with that',
            target USING ERRCODE = 'GE001';
    END IF;

    PERFORM set_config('gesta.library', library::text, true),
            set_config('gesta.installed', installed::text, true),
            set_config('gesta.installed_by', installed_by::text, true),
            set_config('check_function_bodies', 'off', true),  -- so they may come in any order
            set_config('plpgsql.extra_errors', 'none', true);
END $$;
