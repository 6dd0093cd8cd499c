-- Makes a table's bare name stand for it, under this owner.
CREATE OR REPLACE FUNCTION record_table(wanted regclass, owner text, new_contents text)
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
AS $$
BEGIN
    INSERT INTO gesta_table (name, home, projection, contents)
    SELECT relname, nullif(nspname, current_schema), owner, new_contents
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = wanted
    ON CONFLICT (name) DO UPDATE SET home = excluded.home, projection = owner, contents = new_contents;
END $$;
