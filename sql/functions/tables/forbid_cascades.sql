-- Raises an error if deleting the rows of a projection's tables would change another table, whose
-- rows no replay would bring back: through a foreign key, or because it inherits from one of them.
CREATE OR REPLACE FUNCTION forbid_cascades(tables regclass[])
RETURNS void
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
AS $$
DECLARE
    own CONSTANT oid[] := tables_below(tables);
    link record;
BEGIN
    FOR link IN SELECT inhparent, inhrelid FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid
                WHERE inhparent = ANY (own) AND inhrelid <> ALL (tables) AND NOT c.relispartition LOOP
        RAISE 'emptying % would empty %, which inherits from it; list that table too, or end the inheritance',
            table_name(link.inhparent), table_name(link.inhrelid) USING ERRCODE = 'GE001';
    END LOOP;

    FOR link IN SELECT conname, conrelid, confrelid FROM pg_constraint
                WHERE confrelid = ANY (own) AND conrelid <> ALL (own) AND confdeltype IN ('c', 'n', 'd')
                ORDER BY conparentid LOOP
        RAISE 'emptying % would change %, which the projection does not list; drop the foreign key "%"',
            table_name(link.confrelid), table_name(link.conrelid), link.conname USING ERRCODE = 'GE001';
    END LOOP;
END $$;
