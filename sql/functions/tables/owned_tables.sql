-- The tables that a projection's names stand for, in order. Raises an error unless it owns them all.
CREATE OR REPLACE FUNCTION owned_tables(wanted text, names json)
RETURNS regclass[]
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
AS $$
DECLARE
    lost CONSTANT text := (SELECT min(name) FROM unclaimed_tables(wanted, names) name);
BEGIN
    IF lost IS NOT NULL THEN
        RAISE 'table "%" has been dropped, or assigned to another projection than "%"', lost, wanted
            USING ERRCODE = 'GE001';
    END IF;
    RETURN ARRAY(SELECT table_of(gesta_table)
                 FROM json_array_elements_text(names) WITH ORDINALITY listed (name, place)
                 JOIN gesta_table USING (name) ORDER BY place);
END $$;
