-- Raises an error unless the store can take part in a transaction across stores.
CREATE OR REPLACE FUNCTION check_prepare()
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
AS $$
BEGIN
    IF current_setting('max_prepared_transactions') = '0' THEN
        RAISE 'the server of database "%" has max_prepared_transactions = 0; set it to the number of commits across stores that may be under way at once, and restart it',
            current_database() USING ERRCODE = 'GE001';
    END IF;
    IF to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL THEN
        IF EXISTS (SELECT FROM pg_catalog.pg_dist_partition WHERE logicalrelid = 'event'::regclass) THEN
            RAISE 'a store on Citus cannot be part of a transaction across stores; use a saga'
                USING ERRCODE = 'GE001';
        END IF;
    END IF;
END $$;
