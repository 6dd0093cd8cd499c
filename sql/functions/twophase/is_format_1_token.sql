-- Whether this token was stored before the upgrade to format 2. The request of a commit across
-- stores was then the hash of its first command alone.
CREATE OR REPLACE FUNCTION is_format_1_token(wanted uuid)
RETURNS boolean
LANGUAGE sql
SET search_path FROM CURRENT
AS $$
    SELECT EXISTS (SELECT FROM token WHERE hash = wanted AND format = 1)
$$;
