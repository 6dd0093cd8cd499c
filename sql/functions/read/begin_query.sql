-- Readies the transaction for a user's query.
CREATE OR REPLACE FUNCTION begin_query(identifier text, statement_ms int)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    PERFORM pg_catalog.set_config('statement_timeout', statement_ms::text, true),
            pg_catalog.set_config('transaction_read_only', 'on', true);
    EXECUTE pg_catalog.format('SELECT %s.extend_search_path($1, NULL)', identifier) USING identifier;
END $$;
