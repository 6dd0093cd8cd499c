-- Follows the statements of a projection's batch, and notes what a reset would repeat, unless
-- something is noted already. `staged` is what the worker saw for itself, or NULL. The values:
--
--     events, commands  it has emitted, or sent
--     tables            it has written a table that it does not list
--     outside           it is of a kind that may act outside the database: see subscribe()
--     unknown           it ran before these were recorded, and has not started afresh since
CREATE OR REPLACE FUNCTION note_effects(wanted text, number int, names json, staged text)
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
AS $$
DECLARE
    seen text := staged;
    own regclass[];
BEGIN
    IF (SELECT effects IS NOT NULL FROM subscription WHERE (name, part) = (wanted, number)) THEN
        RETURN;
    END IF;

    IF seen IS NULL THEN
        own := tables_below(ARRAY(SELECT table_of(gesta_table) FROM gesta_table
                                  WHERE projection = wanted AND names::jsonb ? name));
        seen := CASE WHEN NOT written_tables() <@ own THEN 'tables' END;
    END IF;
    IF seen IS NOT NULL THEN
        UPDATE subscription SET effects = seen WHERE (name, part) = (wanted, number);
    END IF;
END $$;
