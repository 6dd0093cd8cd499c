-- Readies a transaction that stays open after commit_batch(), for users' statements. A client that
-- stalls must not hold its locks, and a statement that is slow or blocked must not hold up the other
-- commands. The result tells whether the database has constraints that are checked only at the
-- commit. Those would judge all commands of a `shared` transaction together, so each must then go alone.
CREATE OR REPLACE FUNCTION prepare_user_sql(statement_ms int, shared boolean)
RETURNS boolean
LANGUAGE plpgsql
SET enable_seqscan = on
AS $$
BEGIN
    PERFORM set_config('idle_in_transaction_session_timeout', '5s', true),
            set_config('statement_timeout', statement_ms::text, true);
    IF shared THEN
        RETURN EXISTS (SELECT FROM pg_catalog.pg_trigger
                       WHERE tginitdeferred AND tgname <> 'gesta_commit_gate');
    END IF;
    RETURN false;
END $$;
