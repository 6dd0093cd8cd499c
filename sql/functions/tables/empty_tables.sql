-- Deletes the rows of a projection's tables, the last first.
CREATE OR REPLACE FUNCTION empty_tables(
    wanted text, names json, callers_path text DEFAULT current_setting('search_path'))
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
AS $$
DECLARE
    own_path CONSTANT text := current_setting('search_path');
    filled CONSTANT regclass[] := begin_emptying(wanted, names);
    tables CONSTANT regclass[] := owned_tables(wanted, names);
    deleted bigint;
BEGIN
    FOR i IN REVERSE cardinality(tables) .. 1 LOOP
        CONTINUE WHEN tables[i] <> ALL (filled);

        PERFORM set_config('search_path', callers_path, true);  -- for the table's triggers
        EXECUTE format('DELETE FROM %s', tables[i]);
        GET DIAGNOSTICS deleted = ROW_COUNT;
        PERFORM set_config('search_path', own_path, true);

        IF deleted > 0 THEN
            PERFORM forbid_cascades(tables);
        END IF;
    END LOOP;
END $$;
