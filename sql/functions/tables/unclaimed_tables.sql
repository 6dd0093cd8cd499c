-- Those of a projection's names that do not stand for a table which it owns.
CREATE OR REPLACE FUNCTION unclaimed_tables(wanted text, names json)
RETURNS SETOF text
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
AS $$
BEGIN
    RETURN QUERY
    SELECT listed FROM json_array_elements_text(names) listed
    WHERE NOT EXISTS (SELECT FROM gesta_table
                      WHERE (name, projection) = (listed, wanted) AND table_of(gesta_table) IS NOT NULL);
END $$;
