-- Lets aggregates give up keys of constraints, some of which may have clashes. One that was waiting
-- for its key leaves the holder alone, and a holder's key goes to one that waits. The three arrays have
-- an element for each key. It runs under its callers' settings.
CREATE OR REPLACE FUNCTION release_keys(hashes uuid[], ids uuid[], codes int[])
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    item set_clash;
BEGIN
    FOR item IN SELECT * FROM unnest(codes, ids, hashes) LOOP
        DELETE FROM set_clash WHERE (code, aggregate_id, hash) = (item.code, item.aggregate_id, item.hash);
        -- IS TRUE keeps the planner from the index by aggregate, which may hold many keys.
        DELETE FROM set_constraint
        WHERE hash = item.hash AND (aggregate_id = item.aggregate_id AND code = item.code) IS TRUE;
    END LOOP;

    PERFORM pass_keys(hashes);
END $$;
