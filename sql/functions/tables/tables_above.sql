-- These tables with their parents, by partitioning or inheritance, at any depth.
CREATE OR REPLACE FUNCTION tables_above(tables regclass[])
RETURNS regclass[]
LANGUAGE sql STABLE
AS $$
    SELECT ARRAY(
        WITH RECURSIVE above (member) AS (
            SELECT unnest(tables)::oid
            UNION
            SELECT inhparent FROM pg_inherits JOIN above ON inhrelid = member)
        SELECT member::regclass FROM above)
$$;
