-- Records how far some searches have got, and the subjects whose unencrypted text they have found
-- since the last call.
CREATE OR REPLACE FUNCTION note_plain(
    names text[], hashes uuid[], reached bigint, done boolean, subject_ids uuid[], subject_names text[])
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET jit = off
AS $$
BEGIN
    -- First, so that programs which open together take turns.
    PERFORM FROM plain_search WHERE name = ANY (names) ORDER BY name, fields FOR UPDATE;
    UPDATE plain_search SET position = greatest(position, reached), is_done = is_done OR done
    WHERE (name, fields) IN (SELECT * FROM unnest(names, hashes));

    INSERT INTO plain_subject (id, name) SELECT * FROM unnest(subject_ids, subject_names)
    ON CONFLICT DO NOTHING;
END $$;
