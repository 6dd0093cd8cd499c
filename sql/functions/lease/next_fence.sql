-- A fence higher than any before it. A restore, a failover or a move can take the sequence back, while
-- other systems remember the fences that they have seen. So it is kept within a second of the clock, in
-- microseconds, which leaves it ahead of any that was drawn before such a break.
--
-- Those who move it take turns and look again. Others may draw meanwhile, but never the million
-- fences that it would take for the move to go backwards.
CREATE OR REPLACE FUNCTION next_fence()
RETURNS bigint
LANGUAGE plpgsql
AS $$
DECLARE
    now_us CONSTANT bigint := extract(epoch FROM clock_timestamp()) * 1000000;
BEGIN
    IF (SELECT last_value FROM lease_fence) < now_us - 1000000 THEN
        PERFORM pg_advisory_xact_lock('lease_fence'::regclass::oid::int, 0);
        PERFORM setval('lease_fence', now_us) FROM lease_fence WHERE last_value < now_us - 1000000;
    END IF;
    RETURN nextval('lease_fence');
END $$;
