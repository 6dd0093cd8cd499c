-- A connection's schemas and then the store's, so that the library's tables hide none of the
-- application's. Other stores are left out: "$user" often names one, whose tables have the same
-- names as this store's. Only "public" stays whatever it holds, since everyone keeps things there.
-- Its caller's search path is the store's.
CREATE OR REPLACE FUNCTION usual_path(given name[])
RETURNS name[]
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    home name;
    path name[] := given;
BEGIN
    FOREACH home IN ARRAY given LOOP
        IF home NOT IN ('public', current_schema) AND to_regclass(format('%I.gesta_store', home)) IS NOT NULL THEN
            path := array_remove(path, home);
        END IF;
    END LOOP;
    RETURN CASE WHEN current_schema = ANY (path) THEN path ELSE path || current_schema END;
END $$;
