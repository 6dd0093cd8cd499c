-- For commit_batch(): deletes the keys `released` of constraints, and the entries of indexes that the
-- other lists describe. It runs under its caller's settings.
CREATE OR REPLACE FUNCTION drop_keys(released uuid[], hashes uuid[], ids uuid[], codes int[])
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    IF released IS NOT NULL THEN
        DELETE FROM set_constraint WHERE hash = ANY (released);
    END IF;
    IF hashes IS NOT NULL THEN
        DELETE FROM set_secondary_index
        WHERE ctid = ANY (ARRAY(
            SELECT (SELECT ctid FROM set_secondary_index
                    WHERE hash = hashes[i] AND aggregate_id = ids[i] AND code = codes[i])
            FROM generate_series(1, cardinality(hashes)) i));
    END IF;
END $$;
