-- Runs a setup's statements, and brings gesta_table up to date with the tables that they made in the
-- store's schema, and with those that they renamed, moved or dropped.
CREATE OR REPLACE FUNCTION record_setup(statements text)
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
AS $$
DECLARE
    store CONSTANT oid := to_regnamespace(quote_ident(current_schema));
    former_names CONSTANT name[] := ARRAY(SELECT relname FROM pg_class WHERE relnamespace = store);
    former_tables CONSTANT jsonb := (SELECT jsonb_object_agg(name, table_of(gesta_table)::oid) FROM gesta_table);
    gone gesta_table;
    made name;
    other regclass;
BEGIN
    PERFORM guard_setup(statements);

    FOR gone IN DELETE FROM gesta_table
                WHERE former_tables ->> name IS NOT NULL AND table_of(gesta_table) IS NULL
                RETURNING * LOOP
        INSERT INTO gesta_table (name, home, projection, contents)
        SELECT relname, nullif(nspname, current_schema), gone.projection, gone.contents
        FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE c.oid = (former_tables ->> gone.name)::oid
        ON CONFLICT DO NOTHING;
    END LOOP;

    FOR made IN SELECT relname FROM pg_class
                WHERE relnamespace = store AND relkind IN ('r', 'p', 'v', 'm', 'f')
                  AND NOT relispartition AND relname <> ALL (former_names) LOOP
        other := (SELECT table_in(home, name) FROM gesta_table WHERE name = made);
        IF other IS NOT NULL THEN
            RAISE 'it makes a table "%", but that name stands for %; drop that one, or move it with ALTER TABLE ... SET SCHEMA',
                made, table_name(other) USING ERRCODE = 'GE001';
        END IF;
        DELETE FROM gesta_table WHERE name = made AND home IS NOT NULL;
        INSERT INTO gesta_table (name) VALUES (made) ON CONFLICT DO NOTHING;
    END LOOP;
END $$;
