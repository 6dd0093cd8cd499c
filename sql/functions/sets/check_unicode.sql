-- Raises an error if a set that is wanted has had its keys folded under a newer Unicode. The caller
-- could make no key of a text with a character that it lacks.
CREATE OR REPLACE FUNCTION check_unicode(wanted set_registry[])
RETURNS void
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    newer record;
BEGIN
    SELECT r.name, r.unicode AS used, w.unicode AS known INTO newer
    FROM unnest(wanted) w JOIN set_registry r USING (name)
    WHERE r.state IN ('enforced', 'stale') AND r.unicode > w.unicode
      AND r.is_folded AND w.is_folded
    LIMIT 1;
    IF FOUND THEN
        RAISE 'the keys of set "%" have been folded under Unicode %, but this program''s utf8proc has only %; upgrade utf8proc or, to go back, retire the set',
            newer.name, array_to_string(newer.used, '.'), array_to_string(newer.known, '.')
            USING ERRCODE = 'GE001';
    END IF;
END $$;
