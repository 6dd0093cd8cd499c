-- For a commit in a transaction that the application owns, where the locks of many commits add up.
-- Gives the number of permits that all of them need: see admit_batch(). The keys so far are kept in a
-- setting, which a rollback to a savepoint undoes along with their locks.
CREATE OR REPLACE FUNCTION count_locks(keys bigint[])
RETURNS int
LANGUAGE plpgsql
SET enable_sort = on
AS $$
DECLARE
    most CONSTANT int := 1000 /* GESTA_MAX_FLUSH_ITEMS */;
    held bigint[] := nullif(current_setting('gesta.locks', true), '');
BEGIN
    held := ARRAY(SELECT DISTINCT unnest(held || keys));
    IF cardinality(held) > most THEN
        RAISE 'one transaction holds at most % aggregates, look-ups and changed keys; split the work',
            most USING ERRCODE = 'GE002';
    END IF;
    PERFORM set_config('gesta.locks', held::text, true);
    RETURN count_permits(cardinality(held));
END $$;
