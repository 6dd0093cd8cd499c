-- The oldest library that can work with these functions and tables, numbered as in prepare.sql. Raise
-- it with any change that an older one would misread or undo. The installer copies it into
-- gesta_store; as a constant it also lets read_batch() check its caller without reading that row.
CREATE OR REPLACE FUNCTION oldest_library()
RETURNS int
LANGUAGE sql IMMUTABLE
AS $$
    SELECT 2000
$$;
