-- What may account for a key in which an aggregate's rows differed from its replay to version `seen`:
-- who holds the key of a constraint by now; whether an erasure has reached the aggregate since,
-- so that the replay could not read its texts; and whether it has changed, or a sent command may
-- change it.
CREATE OR REPLACE FUNCTION explain_key(
    kind text, id uuid, seen bigint, key uuid,
    OUT holder_type text, OUT holder uuid, OUT is_forgotten boolean, OUT is_moving boolean)
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
SET jit = off
AS $$
BEGIN
    SELECT r.aggregate_type, c.aggregate_id INTO holder_type, holder
    FROM set_constraint c LEFT JOIN set_registry r USING (code) WHERE c.hash = key;
    SELECT count(*) FILTER (WHERE e.type IN ('gesta:Forgotten', 'gesta:Redacted')) > 0,
           count(*) > 0 OR EXISTS (SELECT FROM scheduled_command WHERE state = 'waiting')
    INTO is_forgotten, is_moving
    FROM event e WHERE e.aggregate_id = explain_key.id AND e.aggregate_type = kind AND e.version > seen;
END $$;
