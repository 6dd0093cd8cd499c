-- For check_unicode(): notes that a program with this version of Unicode is about to use these sets.
CREATE OR REPLACE FUNCTION record_unicode(codes int[], known text)
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET lock_timeout = '100ms'
AS $$
BEGIN
    PERFORM be_durable(vouch => false);
    UPDATE set_registry SET unicode = greatest(unicode, string_to_array(known, '.')::int[])
    WHERE code = ANY (codes);
END $$;
