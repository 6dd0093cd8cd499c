-- For whoever finds event_position at 0. That is so in an empty store, but also in one that logical
-- replication has moved under a running program, where positions would repeat and subscribers skip.
CREATE OR REPLACE FUNCTION check_positions()
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    last CONSTANT bigint := (SELECT max(position) FROM event);
BEGIN
    IF last > (SELECT last_value FROM event_position) THEN
        RAISE 'the sequence event_position is behind the log, as after logical replication; run `gesta migrate`'
            USING ERRCODE = 'GE001';
    END IF;
END $$;
