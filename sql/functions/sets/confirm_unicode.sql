-- check_unicode(), for a program that has had the store open since before a newer Unicode came, and
-- is about to free the keys of this set that it cannot make.
CREATE OR REPLACE FUNCTION confirm_unicode(set_code int, known text)
RETURNS void
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
AS $$
DECLARE
    wanted set_registry := (SELECT r FROM set_registry r WHERE code = set_code);
BEGIN
    wanted.unicode := string_to_array(known, '.')::int[];
    PERFORM check_unicode(ARRAY[wanted]);
END $$;
