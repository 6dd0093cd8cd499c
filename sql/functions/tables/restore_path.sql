-- Gives the application's transaction the search path that it had before extend_search_path().
CREATE OR REPLACE FUNCTION restore_path()
RETURNS text
LANGUAGE sql
AS $$
    SELECT pg_catalog.set_config('search_path', pg_catalog.current_setting('gesta.path'), true)
$$;
