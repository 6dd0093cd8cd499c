-- The settings that an installation rests on, whatever the role's or the database's are.
DO $$
BEGIN
    -- Its work grows with the store, and it has to wait for any other installer.
    PERFORM pg_catalog.set_config(name, '0', true) FROM pg_catalog.pg_settings
    WHERE name IN ('statement_timeout', 'transaction_timeout', 'lock_timeout',
                   'idle_in_transaction_session_timeout');

    -- A migration must not pass over rows that a policy hides, nor go on once its client has left.
    PERFORM pg_catalog.set_config('row_security', 'off', true),
            pg_catalog.set_config('quote_all_identifiers', 'off', true),
            pg_catalog.set_config('array_nulls', 'on', true);
    PERFORM pg_catalog.set_config('client_connection_check_interval', '100ms', true)
    WHERE pg_catalog.version() ~* 'linux|darwin|bsd';
END $$;
