-- For a program that may not run its setups. Until one has run, the names of its tables must find
-- nothing, or the program's SQL would take another table for its own.
CREATE OR REPLACE FUNCTION check_setup(
    wanted text, statements text, given name[] DEFAULT current_schemas(false))
RETURNS void
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
AS $$
DECLARE
    other regclass;
BEGIN
    IF EXISTS (SELECT FROM sql_setup WHERE name = wanted) THEN
        RETURN;
    END IF;

    SELECT reached INTO other
    FROM tables_made_by(statements) made, find_table(made, usual_path(given)) reached
    WHERE reached IS NOT NULL AND made NOT IN (SELECT name FROM gesta_table)
    LIMIT 1;
    IF FOUND THEN
        RAISE 'it has not run, so % would be taken for its table; open the store once as its owner, without no_migrate',
            table_name(other) USING ERRCODE = 'GE001';
    END IF;
END $$;
