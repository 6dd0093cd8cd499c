-- These tables with their partitions and inheriting tables, at any depth: all that deleting their rows
-- reaches.
CREATE OR REPLACE FUNCTION tables_below(tables regclass[])
RETURNS regclass[]
LANGUAGE sql STABLE
AS $$
    SELECT ARRAY(
        WITH RECURSIVE below (member) AS (
            SELECT unnest(tables)::oid
            UNION
            SELECT inhrelid FROM pg_inherits JOIN below ON inhparent = member)
        SELECT member::regclass FROM below)
$$;
