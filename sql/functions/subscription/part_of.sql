-- Which part of a subscription an aggregate belongs to. Checkpoints depend on it, so it must never
-- change.
CREATE OR REPLACE FUNCTION part_of(id uuid, parts int)
RETURNS int
LANGUAGE sql IMMUTABLE
AS $$
    SELECT (get_byte(uuid_send(id), 14) * 256 + get_byte(uuid_send(id), 15)) % parts
$$;
