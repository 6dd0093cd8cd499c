-- Lets one transaction at a time, of all the database's stores, change who owns a table.
CREATE OR REPLACE FUNCTION lock_tables()
RETURNS void
LANGUAGE sql
AS $$
    SELECT pg_advisory_xact_lock(x'67657374'::int, 0)
$$;
