-- How many clashes and placeholders these sets have. NULL stands for all that are in force or being
-- built.
CREATE OR REPLACE FUNCTION count_set_faults(codes int[])
RETURNS bigint
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
SET jit = off
AS $$
BEGIN
    codes := coalesce(codes, ARRAY(SELECT code FROM set_registry WHERE state IN ('enforced', 'building')));
    RETURN (SELECT count(*) FROM set_clash WHERE code = ANY (codes))
         + (SELECT count(*) FROM find_placeholders(codes, NULL, NULL));
END $$;
