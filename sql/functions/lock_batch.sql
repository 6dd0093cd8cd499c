-- Takes a batch's advisory locks, and gives the commands that missed one. With `wait`, for a
-- command that is alone and whose keys are sorted, it queues for them instead.
--
-- The server has one lock table for all its clients. A batch that needs more than a connection's
-- share of it must first hold one of a fixed number of permits for each further 128 locks. The
-- permits add up to half the table. NULL means that too few were free.
CREATE OR REPLACE FUNCTION lock_batch(
    wait boolean, permits int, commands int[], keys bigint[], shared boolean[])
RETURNS int[]
LANGUAGE plpgsql
AS $$
DECLARE
    permit_class CONSTANT int := x'67657332'::int;
BEGIN
    IF wait THEN
        PERFORM set_config('lock_timeout', '20ms', true);
        PERFORM pg_advisory_xact_lock(permit_class, p) FROM generate_series(1, permits) p;
        PERFORM CASE WHEN l.shared THEN pg_advisory_xact_lock_shared(l.key)
                     ELSE pg_advisory_xact_lock(l.key) END
        FROM (SELECT unnest(keys) AS key, unnest(shared) AS shared) l;
        RETURN '{}';
    END IF;

    IF permits > 0 THEN
        FOR p IN 1 .. greatest(8, current_setting('max_locks_per_transaction')::int
                                  * current_setting('max_connections')::bigint / 256) LOOP
            permits := permits - pg_try_advisory_xact_lock(permit_class, p)::int;
            EXIT WHEN permits = 0;
        END LOOP;
        IF permits > 0 THEN
            RETURN NULL;
        END IF;
    END IF;

    RETURN ARRAY(
        SELECT l.command
        FROM (SELECT unnest(commands) AS command, unnest(keys) AS key, unnest(shared) AS shared) l
        WHERE NOT CASE WHEN l.shared THEN pg_try_advisory_xact_lock_shared(l.key)
                       ELSE pg_try_advisory_xact_lock(l.key) END);
END $$;
