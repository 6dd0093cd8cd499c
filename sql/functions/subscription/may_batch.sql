-- Follows the statements of several events in one transaction. It gives no row if they wrote a table
-- with a constraint that is checked only at the commit, which would judge the events together.
CREATE OR REPLACE FUNCTION may_batch()
RETURNS SETOF boolean
LANGUAGE plpgsql
SET search_path FROM CURRENT
AS $$
DECLARE
    written CONSTANT oid[] := written_tables();
BEGIN
    IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = ANY (written) AND tginitdeferred) THEN
        RETURN NEXT true;
    END IF;
END $$;
