-- The saga whose tasks have this type in scheduled_command, as domain/saga/state.c names them; or
-- NULL for the type of a command.
CREATE OR REPLACE FUNCTION saga_of(type text)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE WHEN starts_with(type, 'saga:') THEN substr(type, length('saga:') + 1) END
$$;
