-- The position up to which the log is final: a snapshot taken after this returns sees every event
-- that will ever have such a position.
--
-- Writers draw positions from a sequence, and may commit in another order. So before it draws any, a
-- writer takes an advisory lock that names the low 32 bits of the sequence's value: all its positions
-- will be higher. The horizon is the lowest value so named, or else the sequence's. The sequence must
-- be read before the locks, so that a writer which is missed draws only higher positions.
CREATE OR REPLACE FUNCTION horizon()
RETURNS bigint
LANGUAGE plpgsql
SET search_path FROM CURRENT
AS $$
DECLARE
    drawn bigint;
BEGIN
    IF pg_is_in_recovery() THEN
        RAISE 'a standby cannot see which commits are under way; read the log on the primary'
            USING ERRCODE = 'GE001';
    END IF;
    SELECT last_value INTO drawn FROM event_position;
    IF drawn = 0 THEN
        PERFORM check_positions();
    END IF;

    -- The distance back to the oldest lock, modulo 2^32.
    drawn := drawn - (
        SELECT greatest(0, max((drawn - l.objid::bigint)::bit(32)::int))
        FROM pg_locks l
        WHERE l.locktype = 'advisory' AND l.objsubid = 2
          AND l.classid = 'event_position'::regclass
          AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database()));
    PERFORM await_shards();
    RETURN drawn;
END $$;
