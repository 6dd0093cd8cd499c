-- The table or view of this name in a schema, or NULL. It needs no right to the schema.
CREATE OR REPLACE FUNCTION table_in(home text, wanted text)
RETURNS regclass
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN (SELECT oid FROM pg_catalog.pg_class
            WHERE relname = wanted::name
              AND relnamespace = pg_catalog.to_regnamespace(pg_catalog.quote_ident(home))
              AND relkind IN ('r', 'p', 'v', 'm', 'f'));
END $$;
