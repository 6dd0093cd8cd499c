-- Makes an empty temporary copy of each table, which hides it from this session, and gives the
-- tables' full names.
CREATE OR REPLACE FUNCTION shadow_tables(tables json)
RETURNS json
LANGUAGE plpgsql
AS $$
DECLARE
    name text;
    full_names text[];
BEGIN
    FOR name IN SELECT json_array_elements_text(tables) LOOP
        full_names := full_names || (SELECT format('%s.%I', relnamespace::regnamespace, relname)
                                     FROM pg_class WHERE oid = quote_ident(name)::regclass);
        EXECUTE format('CREATE TEMP TABLE %I (LIKE %s INCLUDING ALL)', name,
                       full_names[cardinality(full_names)]);
    END LOOP;
    RETURN to_json(full_names);
END $$;
