-- A policy of row-level security on one of the store's tables would hide rows in silence: events
-- from a subscriber or an export, and keys from a check. With row_security off, as pg_dump has it,
-- a statement that a policy would affect fails instead.
--
-- So each function that the library calls gets that setting. They are the ones that this transaction
-- wrote with a search path of their own, and they pass it on to the rest. Those that run dynamic SQL
-- are left out, since that is for users' tables, whose policies hold as usual.
DO $$
DECLARE
    entry regprocedure;
BEGIN
    FOR entry IN SELECT oid FROM pg_proc
                 WHERE pronamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema)
                   AND age(xmin) <= 0
                   AND 'search_path=' || current_setting('search_path') = ANY (proconfig)
                   AND prosrc !~ '[[:<:]]EXECUTE[[:>:]]' LOOP
        EXECUTE format('ALTER FUNCTION %s SET row_security = off', entry);
    END LOOP;
END $$;
