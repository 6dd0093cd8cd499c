-- The table that a bare name finds in a list of schemas, or NULL.
CREATE OR REPLACE FUNCTION find_table(wanted text, path name[])
RETURNS regclass
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
AS $$
DECLARE
    home name;
    match regclass;
BEGIN
    FOREACH home IN ARRAY path LOOP
        match := table_in(home, wanted);
        EXIT WHEN match IS NOT NULL;
    END LOOP;
    RETURN match;
END $$;
