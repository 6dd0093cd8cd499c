-- For aggregates of one type that get an erasure's event in this transaction: deletes their rows in the
-- sets that no commit keeps, which are being built, or are outdated or retired. A build comes back to
-- every aggregate that gets an event, and then stores the keys that it still wants.
CREATE OR REPLACE FUNCTION drop_unkept_keys(type text, ids uuid[])
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET enable_seqscan = off
SET jit = off
AS $$
DECLARE
    unkept int;
BEGIN
    FOR unkept IN SELECT code FROM set_registry
                  WHERE aggregate_type = type AND kind IN ('constraint', 'index')
                    AND state <> 'enforced' AND NOT swept LOOP
        PERFORM drop_holders(unkept, ids);
    END LOOP;
END $$;
