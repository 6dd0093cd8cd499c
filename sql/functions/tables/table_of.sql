-- The table that a row of gesta_table stands for, or NULL if it has gone. Its caller's search path is
-- the store's.
CREATE OR REPLACE FUNCTION table_of(recorded gesta_table)
RETURNS regclass
LANGUAGE sql STABLE
AS $$
    SELECT table_in(coalesce(recorded.home, current_schema), recorded.name)
$$;
