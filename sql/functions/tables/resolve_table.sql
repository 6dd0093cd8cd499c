-- The table that a bare name stands for, or NULL: the one that is recorded, else the only one on the
-- path. A record whose table is gone is ignored, unless a projection owns it and its schema is still
-- there. With `takes_first`, the first of several on the path is taken, as it was in format 1.
CREATE OR REPLACE FUNCTION resolve_table(wanted text, given name[], takes_first boolean)
RETURNS regclass
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
AS $$
DECLARE
    path CONSTANT name[] := usual_path(given);
    known record;
    namesakes regclass[];
BEGIN
    SELECT projection, place, table_in(place, name) AS meant INTO known
    FROM gesta_table, coalesce(home, current_schema) place WHERE name = wanted;
    IF known.meant IS NOT NULL
       OR (known.projection IS NOT NULL AND to_regnamespace(quote_ident(known.place)) IS NOT NULL) THEN
        RETURN known.meant;
    END IF;

    namesakes := ARRAY(SELECT namesake FROM unnest(path) home, table_in(home, wanted) namesake
                       WHERE namesake IS NOT NULL AND NOT is_library_table(namesake));
    IF cardinality(namesakes) > 1 AND NOT takes_first THEN
        RAISE 'the name "%" is ambiguous, since no setup made it and both % and % exist; choose one with `gesta assign`',
            wanted, table_name(namesakes[1]), table_name(namesakes[2]) USING ERRCODE = 'GE001';
    END IF;
    RETURN find_table(wanted, path);
END $$;
