-- The claims that wait for these keys.
--
-- The table is mostly empty, and a plan made then could scan all of its primary key once it is not.
-- Asking for this order rules that out.
CREATE OR REPLACE FUNCTION find_waiting(keys uuid[])
RETURNS SETOF set_clash
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
SET enable_sort = off
SET jit = off
AS $$
BEGIN
    RETURN QUERY SELECT * FROM set_clash WHERE hash = ANY (keys) ORDER BY hash;
END $$;
