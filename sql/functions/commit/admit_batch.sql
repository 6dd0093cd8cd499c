-- For commit_batch() and import_batch(): lets in a batch that needs many locks, or waits for the
-- locks of one that keeps finding them busy.
--
-- The server has one lock table for all its clients. A batch that needs more than a connection's
-- share of it must first hold one of a fixed number of permits for each further 128 locks. The
-- permits are advisory locks themselves, and stand for half the table. False means that too few were
-- free.
--
-- With `wait` it waits for the permits, and then for the locks. The keys must be sorted, so that two
-- who wait cannot deadlock. Each wait is brief, since the earlier locks are held meanwhile.
CREATE OR REPLACE FUNCTION admit_batch(wait boolean, permits int, keys bigint[], shared boolean[])
RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    permit_class CONSTANT int := x'67657332'::int;  -- "ges2"
BEGIN
    IF wait THEN
        PERFORM set_config('lock_timeout', '20ms', true);
        PERFORM pg_advisory_xact_lock(permit_class, p) FROM generate_series(1, permits) p;
        PERFORM CASE WHEN shared[i] THEN pg_advisory_xact_lock_shared(keys[i])
                     ELSE pg_advisory_xact_lock(keys[i]) END
        FROM generate_series(1, cardinality(keys)) i;
        RETURN true;
    END IF;

    FOR p IN 1 .. greatest(8, current_setting('max_locks_per_transaction')::int
                              * current_setting('max_connections')::bigint
                              / (2 * 128 /* LOCKS_PER_PERMIT */)) LOOP
        IF pg_try_advisory_xact_lock(permit_class, p) THEN
            permits := permits - 1;
        END IF;
        EXIT WHEN permits = 0;
    END LOOP;
    RETURN permits = 0;
END $$;
