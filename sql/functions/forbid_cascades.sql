-- Raises an error if deleting the rows of a projection's tables would change another table, whose
-- rows no replay would bring back. Its caller's search path finds the tables.
CREATE OR REPLACE FUNCTION forbid_cascades(tables json)
RETURNS void
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    own CONSTANT oid[] := ARRAY(SELECT quote_ident(json_array_elements_text(tables))::regclass);
    key record;
BEGIN
    FOR key IN SELECT conname, conrelid, confrelid FROM pg_constraint
               WHERE confrelid = ANY (own) AND conrelid <> ALL (own) AND conparentid = 0
                 AND confdeltype IN ('c', 'n', 'd') LOOP
        RAISE 'emptying % would change %, which the projection does not list; drop the foreign key "%"',
            key.confrelid::regclass, key.conrelid::regclass, key.conname USING ERRCODE = 'GE001';
    END LOOP;
END $$;
