-- Users' SQL runs in a time zone and a date style that the store records, whatever a session has.
--
-- A new store has UTC and PostgreSQL's default. In format 1 the session decided, so an upgraded store
-- keeps what its programs had: otherwise the days that its projections write from now on would not
-- match those that they have written.
DO $$
DECLARE
    of_writer jsonb;
BEGIN
    IF current_setting('gesta.installed')::int >= 2 THEN
        RETURN;
    END IF;

    ALTER TABLE gesta_store
        ADD time_zone text NOT NULL DEFAULT 'UTC',
        ADD date_style text NOT NULL DEFAULT 'ISO, MDY';
    IF current_setting('gesta.installed')::int = 0 THEN
        RETURN;
    END IF;

    -- This session has the server's and the database's values. The programs may run under another
    -- role, one that was given the right to store events, and that may have values of its own. Of
    -- several, the last counts: another's before the owner's, and this database's before a general one.
    SELECT jsonb_object_agg(lower(o.option_name), o.option_value
                            ORDER BY s.setrole <> c.relowner, s.setdatabase, s.setrole)
    INTO of_writer
    FROM pg_class c, aclexplode(coalesce(c.relacl, acldefault('r', c.relowner))) a,
         pg_db_role_setting s, pg_options_to_table(s.setconfig) o
    WHERE c.oid = 'event'::regclass AND a.privilege_type = 'INSERT'
      AND s.setrole = a.grantee AND s.setrole <> 0 AND pg_get_userbyid(s.setrole) <> session_user
      AND s.setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()));

    UPDATE gesta_store
    SET time_zone = coalesce(of_writer ->> 'timezone', current_setting('TimeZone')),
        date_style = coalesce(of_writer ->> 'datestyle', current_setting('DateStyle'));
END $$;
