-- The places of the look-ups whose answer is not the one in `answers`.
CREATE OR REPLACE FUNCTION changed_lookups(
    store uuid, answers bytea[],
    kinds int[], codes int[], hashes uuid[], afters uuid[], limits int[])
RETURNS int[]
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN ARRAY(SELECT l.item FROM lookup(store, kinds, codes, hashes, afters, limits) l
                 WHERE l.answer IS DISTINCT FROM answers[l.item]);
END $$;
