-- NULL if there is no such table, or this role may not read it.
CREATE OR REPLACE FUNCTION has_rows(wanted regclass)
RETURNS boolean
LANGUAGE plpgsql STABLE
SET row_security = on
AS $$
DECLARE
    answer boolean;
BEGIN
    IF wanted IS NOT NULL THEN
        EXECUTE pg_catalog.format('SELECT EXISTS (SELECT FROM %s)', wanted) INTO answer;
    END IF;
    RETURN answer;
EXCEPTION WHEN insufficient_privilege OR object_not_in_prerequisite_state THEN
    RETURN NULL;
END $$;
