-- Deletes the rows of a projection's tables, the last first. Its caller's search path finds them.
CREATE OR REPLACE FUNCTION empty_tables(tables json)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    deleted bigint;
BEGIN
    FOR i IN REVERSE json_array_length(tables) - 1 .. 0 LOOP
        EXECUTE format('DELETE FROM %I', tables ->> i);
        GET DIAGNOSTICS deleted = ROW_COUNT;
        IF deleted > 0 THEN
            PERFORM forbid_cascades(tables);
        END IF;
    END LOOP;
END $$;
