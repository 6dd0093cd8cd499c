-- Checks that a projection may empty its tables, and keeps them from being assigned to another until
-- the transaction ends. Gives those that may have rows. The others were empty, so all that they hold
-- from now on is the projection's.
CREATE OR REPLACE FUNCTION begin_emptying(wanted text, names json)
RETURNS regclass[]
LANGUAGE plpgsql
SET search_path FROM CURRENT
AS $$
DECLARE
    is_sure boolean;
    filled regclass[];
BEGIN
    PERFORM FROM gesta_table WHERE projection = wanted ORDER BY name FOR UPDATE;
    is_sure := check_tables(wanted, owned_tables(wanted, names));
    PERFORM check_rows(wanted, names);
    PERFORM forbid_hidden_rows(unnest(owned_tables(wanted, names)));

    filled := ARRAY(SELECT table_of(gesta_table) FROM gesta_table WHERE projection = wanted AND contents = 'own');
    UPDATE gesta_table SET contents = 'own'
    WHERE is_sure AND projection = wanted AND contents <> 'own' AND names::jsonb ? name;
    RETURN filled;
END $$;
