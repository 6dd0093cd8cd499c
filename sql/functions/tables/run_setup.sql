-- Runs an application's statements, unless those of this name have run. Another process that is
-- about to run them waits for the new row, and then skips them.
CREATE OR REPLACE FUNCTION run_setup(wanted text, statements text)
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM sql_setup WHERE name = wanted) THEN
        INSERT INTO sql_setup (name, script) VALUES (wanted, statements) ON CONFLICT DO NOTHING;
        IF FOUND THEN
            PERFORM record_setup(statements);
        END IF;
    END IF;
    IF (SELECT script FROM sql_setup WHERE name = wanted) <> statements THEN
        RAISE 'it has run with other SQL; put that back, and make the change in a setup of its own'
            USING ERRCODE = 'GE001';
    END IF;
END $$;
