-- For commit_batch(): deletes keys of constraints (released*) and entries of indexes (`hashes`, `ids`
-- and `codes`). It runs under its caller's settings.
CREATE OR REPLACE FUNCTION drop_keys(
    released uuid[], hashes uuid[], ids uuid[], codes int[], released_ids uuid[], released_codes int[])
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    IF released IS NOT NULL THEN
        -- Usually none of the keys has a clash, so whoever releases one is its holder and the rows can
        -- go. Else this deletes nothing, and release_keys() does the work. find_waiting() explains the
        -- ORDER BY.
        DELETE FROM set_constraint
        WHERE hash = ANY (released)
          AND (SELECT hash FROM set_clash WHERE hash = ANY (released) ORDER BY hash LIMIT 1) IS NULL;
        IF NOT FOUND THEN
            PERFORM release_keys(released, released_ids, released_codes);
        END IF;
    END IF;
    IF hashes IS NOT NULL THEN
        DELETE FROM set_secondary_index
        WHERE ctid = ANY (ARRAY(
            SELECT (SELECT ctid FROM set_secondary_index
                    WHERE hash = hashes[i] AND aggregate_id = ids[i] AND code = codes[i])
            FROM generate_series(1, cardinality(hashes)) i));
    END IF;
END $$;
