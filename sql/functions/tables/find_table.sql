-- The table that a bare name finds in a list of schemas, or NULL. The role may use them all. Its
-- caller's search path is the store's.
CREATE OR REPLACE FUNCTION find_table(wanted text, path name[])
RETURNS regclass
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    home name;
    match regclass;
BEGIN
    FOREACH home IN ARRAY path LOOP
        CONTINUE WHEN to_regclass(format('%I.%I', home, wanted)) IS NULL;  -- the quicker test
        match := table_in(home, wanted);
        EXIT WHEN match IS NOT NULL;
    END LOOP;
    RETURN match;
END $$;
