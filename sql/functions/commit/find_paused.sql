-- For commit_batch(), whose lists these are: takes a shared lock on each aggregate type, and on each
-- set that is looked up. A deploy pauses their writers by taking these locks in lock_sets(). Gives a
-- "busy" finding for each command that is paused, or NULL. Its item is the aggregate's place, or -1 for
-- a look-up.
--
-- Every commit runs this, so it starts no statement: taking a lock a second time is cheaper than
-- finding the distinct ones. A command without locks only reads, and is never paused.
CREATE OR REPLACE FUNCTION find_paused(
    lock_command int[], aggregate_command int[], aggregate_name text[],
    lookup_command int[], lookup_kind int[], lookup_code int[])
RETURNS int[]
LANGUAGE plpgsql
AS $$
DECLARE
    findings int[];
BEGIN
    FOR i IN 1 .. coalesce(cardinality(aggregate_name), 0) LOOP
        CONTINUE WHEN pg_try_advisory_xact_lock_shared('set_constraint'::regclass::oid::int,
                                                       hashtext(aggregate_name[i]));
        IF aggregate_command[i] = ANY (lock_command) THEN
            findings := findings || ARRAY[aggregate_command[i], 4 /* FOUND_BUSY */, i];
        END IF;
    END LOOP;

    FOR i IN 1 .. coalesce(cardinality(lookup_kind), 0) LOOP
        CONTINUE WHEN lookup_kind[i] > 3 /* LOOKUP_MEMBERS */;  -- the later kinds are not of sets
        CONTINUE WHEN pg_try_advisory_xact_lock_shared('set_registry'::regclass::oid::int, -lookup_code[i]);
        IF lookup_command[i] = ANY (lock_command) THEN
            findings := findings || ARRAY[lookup_command[i], 4 /* FOUND_BUSY */, -1];
        END IF;
    END LOOP;
    RETURN findings;
END $$;
