-- A unit's statement for gesta_forget(): destroys the subject's key, and writes the events that the
-- unit has not. The commit holds the locks of the subject and of all that have its data.
CREATE OR REPLACE FUNCTION forget_subject(who uuid, metadata json, event_id uuid, recorded timestamptz)
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET jit = off
AS $$
DECLARE
    types text[];
    unknown record;
BEGIN
    PERFORM destroy_key(who);
    types := announce_erasure(who, metadata, event_id, recorded);

    -- A unit deals by itself with every aggregate whose sets it knows.
    SELECT kind, name, aggregate_type INTO unknown FROM set_registry
    WHERE aggregate_type = ANY (types) AND kind IN ('constraint', 'index') AND state = 'enforced'
      AND NOT is_eventual
    ORDER BY aggregate_type, name LIMIT 1;
    IF FOUND THEN
        RAISE 'subject % has data in "%", and this program lacks its % "%", so it cannot free those keys; forget the subject in a program that has it',
            who, unknown.aggregate_type, unknown.kind, unknown.name USING ERRCODE = 'GE001';
    END IF;
END $$;
