-- Whether a set with this definition is kept by the subscription "set:" and its name.
CREATE OR REPLACE FUNCTION is_eventual(definition text)
RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT definition LIKE '%; eventual'
$$;
