-- Runs a setup's statements, and raises an error if they took one of the library's tables for their
-- own: by changing it, which the locks show, or by CREATE TABLE IF NOT EXISTS, which leaves no trace.
-- They may read such a table, and give it an index or a trigger.
CREATE OR REPLACE FUNCTION guard_setup(statements text)
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET row_security = on
AS $$
DECLARE
    names CONSTANT name[] := library_tables();
    tables CONSTANT oid[] := ARRAY(SELECT table_in(current_schema, name) FROM unnest(names) name);
    mistaken text := (SELECT min(made) FROM tables_made_by(statements) made WHERE made = ANY (names));
BEGIN
    IF mistaken IS NULL THEN
        EXECUTE statements;
        SELECT min(name) INTO mistaken
        FROM pg_locks, LATERAL (SELECT names[array_position(tables, relation)]) touched (name)
        WHERE pid = pg_backend_pid() AND relation = ANY (tables)
          AND (mode = 'AccessExclusiveLock' OR (mode = 'RowExclusiveLock' AND name <> 'sql_setup'));
    END IF;
    IF mistaken IS NOT NULL THEN
        RAISE '"%" is one of the library''s own tables; give yours another name', mistaken
            USING ERRCODE = 'GE001';
    END IF;
END $$;
