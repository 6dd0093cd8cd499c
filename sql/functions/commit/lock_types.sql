-- For a commit with more aggregates and keys than the server's lock table has room for. In place of
-- their locks it shuts out, until its transaction ends, all that use these aggregate types or a type
-- that shares a constraint with one of them.
CREATE OR REPLACE FUNCTION lock_types(types text[])
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    types := types || ARRAY(
        SELECT other.aggregate_type FROM set_registry own JOIN set_registry other USING (kind, name, state)
        WHERE own.aggregate_type = ANY (types) AND kind = 'constraint' AND state = 'enforced');
    IF NOT lock_sets(types) THEN
        RAISE 'it is too large to lock key by key, and another transaction is using its aggregate types'
            USING ERRCODE = 'lock_not_available';
    END IF;
END $$;
