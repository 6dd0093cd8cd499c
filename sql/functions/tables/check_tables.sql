-- Raises an error unless a projection may own these tables. Partitions and inheriting tables share
-- their rows with their parents, so all those count too. Gives false if it cannot be sure, because
-- this role may not read another store's gesta_table.
CREATE OR REPLACE FUNCTION check_tables(wanted text, tables regclass[], in_all_stores boolean DEFAULT true)
RETURNS boolean
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
AS $$
DECLARE
    related CONSTANT regclass[] := tables_above(tables) || tables_below(tables);
    member record;
    owner record;
    is_sure boolean := true;
BEGIN
    FOR member IN SELECT c.oid, relkind, nspname
                  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = ANY (related) LOOP
        IF is_library_table(member.oid) THEN
            RAISE '% is one of the library''s own tables; give yours another name',
                table_name(member.oid) USING ERRCODE = 'GE001';
        ELSIF member.nspname NOT IN ('public', current_schema)
              AND table_in(member.nspname, 'gesta_store') IS NOT NULL THEN
            RAISE '% belongs to another store; give this store a table of its own',
                table_name(member.oid) USING ERRCODE = 'GE001';
        ELSIF member.relkind IN ('v', 'm') THEN
            RAISE '% is a view; list the tables that hold its rows', table_name(member.oid)
                USING ERRCODE = 'GE001';
        END IF;
    END LOOP;

    FOR owner IN SELECT * FROM find_owners(related, in_all_stores) LOOP
        IF owner.projection IS NULL THEN
            is_sure := false;
        ELSIF (owner.store, owner.projection) <> (current_schema, wanted) THEN
            RAISE '% belongs to projection "%" of schema "%"; use another table, or stop that projection and run `gesta assign % %`',
                table_name(owner.owned), owner.projection, owner.store,
                shell_word(table_name(owner.owned)), shell_word(wanted) USING ERRCODE = 'GE001';
        END IF;
    END LOOP;
    RETURN is_sure;
END $$;
