-- A page of the sent commands of these types, in the order of their ids.
CREATE OR REPLACE FUNCTION read_commands(types text[], after uuid, most int)
RETURNS TABLE (id uuid, type text, command json)
LANGUAGE sql STABLE
SET search_path FROM CURRENT
AS $$
    SELECT id, type, command FROM scheduled_command
    WHERE id > after AND type = ANY (types) AND command IS NOT NULL ORDER BY id LIMIT most
$$;
