-- For import_batch(), whose lists these are: stores the keys that came with its first `passed`
-- events. A subject that either side has forgotten ends up forgotten. Gives the events that brought
-- an erasure.
CREATE OR REPLACE FUNCTION import_keys(
    passed int, subject_event int[], subject_id uuid[], subject_key bytea[])
RETURNS int[]
LANGUAGE plpgsql
AS $$
DECLARE
    forgotten CONSTANT bytea := decode(repeat('00', 72 /* WRAPPED_KEY_BYTES */), 'hex');
    erased int[] := ARRAY(
        SELECT i FROM unnest(array_positions(subject_key, forgotten)) i
        WHERE subject_event[i] <= passed
          AND (SELECT key FROM subject WHERE id = subject_id[i]) <> forgotten);
BEGIN
    PERFORM destroy_key(subject_id[i]) FROM unnest(erased) i;
    INSERT INTO subject (id, key)
    SELECT subject_id[i], subject_key[i] FROM generate_series(1, cardinality(subject_id)) i
    WHERE subject_event[i] <= passed
    ON CONFLICT DO NOTHING;
    RETURN ARRAY(SELECT subject_event[i] FROM unnest(erased) i);
END $$;
