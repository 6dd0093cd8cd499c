-- check_secret(), for a program that opens the store without its sets.
CREATE OR REPLACE FUNCTION confirm_secret(secret uuid, previous uuid)
RETURNS boolean
LANGUAGE plpgsql
SET search_path FROM CURRENT
AS $$
BEGIN
    RETURN check_secret(secret, previous);
END $$;
