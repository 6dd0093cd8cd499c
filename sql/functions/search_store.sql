-- Adds the store's schema to the end of the search path, for users' statements, until the
-- transaction ends. Unless it is the application's, they must not wait long for a lock.
CREATE OR REPLACE FUNCTION search_store(identifier text, lock_ms int)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    path text := pg_catalog.current_setting('search_path');
BEGIN
    IF pg_catalog.right(path, pg_catalog.length(identifier)) <> identifier THEN
        path := pg_catalog.set_config('search_path', pg_catalog.concat_ws(', ', nullif(path, ''), identifier), true);
    END IF;
    IF lock_ms IS NOT NULL THEN
        path := pg_catalog.set_config('lock_timeout', lock_ms::text, true);
    END IF;
END $$;
