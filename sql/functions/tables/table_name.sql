-- A table's name with its schema, whatever the search path.
CREATE OR REPLACE FUNCTION table_name(wanted regclass)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT (SELECT format('%s.%I', relnamespace::regnamespace, relname) FROM pg_class WHERE oid = wanted)
$$;
