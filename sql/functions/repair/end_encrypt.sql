-- For a program that has encrypted all that it could of the personal text in `names`. The subjects
-- are those of the rest. `known` are all its aggregate types and commands, named as in plain_search:
-- what other versions have found there no longer counts, and they search again when they open.
CREATE OR REPLACE FUNCTION end_encrypt(
    known text[], names text[], hashes uuid[], subject_ids uuid[], subject_names text[])
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET jit = off
AS $$
BEGIN
    IF EXISTS (SELECT FROM plain_subject) OR EXISTS (SELECT FROM plain_search WHERE NOT is_done) THEN
        PERFORM remove_plain_messages();
    END IF;

    DELETE FROM plain_search
    WHERE name = ANY (known) AND (name, fields) NOT IN (SELECT * FROM unnest(names, hashes));
    DELETE FROM plain_subject WHERE name = ANY (known);
    PERFORM note_plain(names, hashes, 0, true, subject_ids, subject_names);
END $$;
