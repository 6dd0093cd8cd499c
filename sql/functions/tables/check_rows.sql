-- Raises an error if emptying a projection's tables would delete rows that it may not have written.
-- NULL names stand for all that it owns.
CREATE OR REPLACE FUNCTION check_rows(wanted text, names json)
RETURNS void
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
AS $$
BEGIN
    PERFORM refuse_rows(wanted, table_of(gesta_table), if_unreadable => true)
    FROM gesta_table
    WHERE projection = wanted AND contents <> 'own' AND (names IS NULL OR names::jsonb ? name);
END $$;
