-- Takes a table from the projection that owns it, if any. That one's batches under way are refused,
-- and its workers claim their tables again before they go on.
CREATE OR REPLACE FUNCTION release_table(released regclass)
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
AS $$
DECLARE
    bare CONSTANT text := (SELECT relname FROM pg_class WHERE oid = released);
    owner CONSTANT text := (SELECT projection FROM gesta_table WHERE name = bare);
BEGIN
    PERFORM FROM subscription WHERE name = owner ORDER BY part FOR UPDATE;
    UPDATE subscription SET revision = revision + 1 WHERE name = owner;
    UPDATE gesta_table SET projection = NULL, contents = 'other' WHERE name = bare;
END $$;
