-- Whether a set's key has a folded text, going by its definition in set_registry.
CREATE OR REPLACE FUNCTION is_folded(definition text)
RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$ SELECT definition LIKE '% folded text%' $$;
