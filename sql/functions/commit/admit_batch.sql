-- For a batch that needs many locks, or that is to queue for them.
--
-- The server has one lock table for all its clients. A batch that needs more than a connection's
-- share of it must first hold one of a fixed number of permits for each further 128 locks. The
-- permits add up to half the table. False means that too few were free.
--
-- With `wait`, for a command that is alone and whose keys are sorted, it queues for the permits and
-- for the locks, briefly, since it holds the earlier ones meanwhile.
CREATE OR REPLACE FUNCTION admit_batch(wait boolean, permits int, keys bigint[], shared boolean[])
RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    permit_class CONSTANT int := x'67657332'::int;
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
                              * current_setting('max_connections')::bigint / 256) LOOP
        permits := permits - pg_try_advisory_xact_lock(permit_class, p)::int;
        EXIT WHEN permits = 0;
    END LOOP;
    RETURN permits = 0;
END $$;
