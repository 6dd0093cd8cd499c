-- For a commit in a transaction that the application owns, where locks add up. Notes the keys in a
-- setting, which a rollback to a savepoint undoes along with them, and gives the permits that all
-- of them need: see admit_batch().
CREATE OR REPLACE FUNCTION count_locks(keys bigint[])
RETURNS int
LANGUAGE plpgsql
SET enable_sort = on
AS $$
DECLARE
    held bigint[] := nullif(current_setting('gesta.locks', true), '');
BEGIN
    held := ARRAY(SELECT DISTINCT unnest(held || keys));
    IF cardinality(held) > 1000 THEN
        RAISE 'one transaction holds at most 1000 aggregates, look-ups and changed keys; split the work'
            USING ERRCODE = 'GE002';
    END IF;
    PERFORM set_config('gesta.locks', held::text, true);
    RETURN (cardinality(held) + 95) / 128;
END $$;
