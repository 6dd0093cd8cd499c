-- Sets the search path for users' statements, until the transaction ends or restore_path() is
-- called. Unless the transaction is the application's, they must not wait long for a lock.
--
-- A SET clause would undo its work on return. So it has none, and sets the path to the store's schema,
-- `identifier`, for its own queries.
CREATE OR REPLACE FUNCTION extend_search_path(identifier text, lock_ms int)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    given CONSTANT name[] := pg_catalog.current_schemas(false);
    path name[];
    home name;
    setting text;
    ignored text;
BEGIN
    ignored := pg_catalog.set_config('gesta.path', pg_catalog.current_setting('search_path'), true);
    ignored := pg_catalog.set_config('search_path', identifier || ', pg_temp', true);
    path := usual_path(given);

    -- Every commit with SQL comes here, so mend_path() is called only if a name may find the wrong table.
    IF EXISTS (SELECT FROM gesta_table t, unnest(path) other
               WHERE t.home <> ALL (path)
                  OR (other <> coalesce(t.home, current_schema)
                      AND to_regclass(format('%I.%I', other, t.name)) IS NOT NULL)) THEN
        path := mend_path(path);
    END IF;

    FOREACH home IN ARRAY path LOOP
        setting := concat_ws(', ', setting, quote_ident(home));
    END LOOP;
    IF lock_ms IS NOT NULL THEN
        ignored := set_config('lock_timeout', lock_ms::text, true);
    END IF;
    ignored := set_config('search_path', setting, true);
END $$;
