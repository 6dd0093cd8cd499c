-- Raises an error unless the store can take part in a transaction across stores.
CREATE OR REPLACE FUNCTION check_prepare()
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
AS $$
BEGIN
    PERFORM refuse_shards('be part of a transaction across stores', 'use a saga');
    IF current_setting('max_prepared_transactions') = '0' THEN
        RAISE 'the server of database "%" has max_prepared_transactions = 0; set it to the number of commits across stores that may be under way at once, and restart it',
            current_database() USING ERRCODE = 'GE001';
    END IF;
END $$;
