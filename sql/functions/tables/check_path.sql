-- For a program that opens the store: raises an error if its SQL could not reach its tables.
--
-- Format 1 searched the store's schema last, so it wrote to any table of the same name that hid a
-- setup's table. If such a table has rows, going on in the setup's table could lose sight of them.
CREATE OR REPLACE FUNCTION check_path(given name[] DEFAULT current_schemas(false))
RETURNS void
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
AS $$
DECLARE
    pair record;
BEGIN
    FOR pair IN SELECT table_of(gesta_table) AS made, find_table(name, given) AS hiding
                FROM gesta_table WHERE contents = 'unknown' LOOP
        CONTINUE WHEN (pair.made <> pair.hiding) IS NOT TRUE;
        IF has_rows(pair.hiding) AND EXISTS (SELECT FROM event) THEN
            RAISE 'a setup made %, but the former version may have written to % instead; choose one with `gesta assign`, then rebuild its projection',
                table_name(pair.made), table_name(pair.hiding) USING ERRCODE = 'GE001';
        END IF;
    END LOOP;

    PERFORM mend_path(usual_path(given));
END $$;
