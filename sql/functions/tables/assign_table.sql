-- For `gesta assign`: makes a table's bare name stand for it, and gives it with all its rows to this
-- projection, or with NULL to none. `spelling` is as in SQL. Gives false if there is no such table.
CREATE OR REPLACE FUNCTION assign_table(
    spelling text, wanted text, given name[] DEFAULT current_schemas(false))
RETURNS boolean
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET lock_timeout = '2s'
AS $$
DECLARE
    parts CONSTANT text[] := parse_ident(spelling);
    assigned regclass;
    owner record;
BEGIN
    PERFORM be_durable(vouch => false), lock_tables();
    assigned := CASE cardinality(parts) WHEN 1 THEN resolve_table(parts[1], given, false)
                                        WHEN 2 THEN table_in(parts[1], parts[2]) END;
    IF assigned IS NULL THEN
        RETURN false;
    END IF;

    FOR owner IN SELECT * FROM find_owners(ARRAY[assigned], true) WHERE projection IS NOT NULL LOOP
        -- The new owner would go on from its own checkpoint, but the rows are at the old owner's.
        IF (owner.store, owner.projection) <> (current_schema, wanted)
           AND EXISTS (SELECT FROM subscription WHERE name = wanted AND NOT fresh) THEN
            RAISE 'projection "%" has run while "%" kept this table; stop its workers and run `gesta reset %` first',
                wanted, owner.projection, shell_word(wanted) USING ERRCODE = 'GE001';
        END IF;
        EXECUTE format('SELECT %I.release_table($1)', owner.store) USING assigned;
    END LOOP;

    PERFORM release_table(assigned);  -- in case its name stood for another
    IF wanted IS NOT NULL OR is_library_table(assigned) THEN
        PERFORM check_tables(wanted, ARRAY[assigned]);
    END IF;
    PERFORM record_table(assigned, wanted, CASE WHEN wanted IS NULL THEN 'other' ELSE 'own' END);
    RETURN true;
END $$;
