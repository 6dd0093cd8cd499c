-- Whether a table is one of the library's own, in this store or in any other.
CREATE OR REPLACE FUNCTION is_library_table(wanted regclass)
RETURNS boolean
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
AS $$
BEGIN
    RETURN EXISTS (SELECT FROM pg_class c JOIN pg_class store USING (relnamespace)
                   WHERE c.oid = wanted AND c.relname = ANY (library_tables())
                     AND store.relname = 'gesta_store');
END $$;
