-- The tables, other than the library's, that this transaction has written or was ready to. Its locks
-- tell, so writes by functions, triggers, rules and foreign keys count too.
CREATE OR REPLACE FUNCTION written_tables()
RETURNS regclass[]
LANGUAGE plpgsql
SET search_path FROM CURRENT
AS $$
DECLARE
    locked CONSTANT oid[] := ARRAY(
        SELECT relation FROM pg_locks
        WHERE pid = pg_backend_pid() AND locktype = 'relation'
          AND mode NOT IN ('AccessShareLock', 'RowShareLock'));
BEGIN
    RETURN ARRAY(SELECT oid FROM pg_class
                 WHERE oid = ANY (locked)
                   AND CASE WHEN relkind IN ('r', 'p', 'f') THEN NOT is_library_table(oid) END);
END $$;
