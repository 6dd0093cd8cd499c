-- The projections, of this store or of all in the database, that own any of these tables. A store
-- whose record this role may not read gives one row without a projection. Other stores are asked only
-- if they could own one: no store's schema but "public" is open to another's projections.
CREATE OR REPLACE FUNCTION find_owners(tables regclass[], in_all_stores boolean)
RETURNS TABLE (store name, projection text, owned regclass)
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
AS $$
DECLARE
    are_private CONSTANT boolean := current_schema <> 'public' AND NOT EXISTS (
        SELECT FROM pg_class
        WHERE oid = ANY (tables) AND relnamespace <> to_regnamespace(quote_ident(current_schema)));
    may_read boolean;
BEGIN
    FOR store, may_read IN
        SELECT nspname, has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
        FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE c.relname = 'gesta_table' AND (nspname = current_schema OR (in_all_stores AND NOT are_private))
          AND table_in(nspname, 'gesta_store') IS NOT NULL
    LOOP
        IF may_read THEN
            RETURN QUERY EXECUTE format(
                'SELECT $1, projection, owned FROM %I.gesta_table, table_in(coalesce(home, $1), name) owned'
                ' WHERE projection IS NOT NULL AND owned = ANY ($2)', store) USING store, tables;
        ELSE
            RETURN NEXT;
        END IF;
    END LOOP;
END $$;
