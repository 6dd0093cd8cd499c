-- Changes a path so that each name in gesta_table finds its own table: a schema that the path lacks
-- goes last, and one whose table is hidden goes first. Raises an error if no order will do, as when
-- the store must come first and its table `token` would then hide the application's.
CREATE OR REPLACE FUNCTION mend_path(usual name[])
RETURNS name[]
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    whole CONSTANT name[] := usual || ARRAY(
        SELECT DISTINCT nspname FROM gesta_table JOIN pg_namespace n ON nspname = home::name
        WHERE nspname <> ALL (usual) AND has_schema_privilege(n.oid, 'USAGE') ORDER BY 1);
    -- Only a name that is also in another schema can find the wrong table. This test is the cheapest.
    doubtful CONSTANT text[] := ARRAY(
        SELECT name FROM gesta_table, unnest(whole) other
        WHERE other <> coalesce(home, current_schema) AND to_regclass(format('%I.%I', other, name)) IS NOT NULL);
    hidden CONSTANT name[] := ARRAY(
        SELECT DISTINCT place
        FROM (SELECT * FROM gesta_table WHERE name = ANY (doubtful) OFFSET 0) t,
             coalesce(home::name, current_schema) place
        WHERE place = ANY (whole) AND find_table(name, whole) <> table_in(place, name) ORDER BY 1);
    mended CONSTANT name[] := hidden || whole;
    wrong record;
BEGIN
    -- A projection's table that has been dropped must not give way to another of its name.
    FOR wrong IN
        SELECT name, place, reached
        FROM (SELECT * FROM gesta_table WHERE name = ANY (doubtful) OFFSET 0) t,
             coalesce(home, current_schema) place, find_table(name, mended) reached
        WHERE reached <> table_in(place, name)
           OR (reached IS NOT NULL AND table_in(place, name) IS NULL AND projection IS NOT NULL
               AND to_regnamespace(quote_ident(place)) IS NOT NULL)
    LOOP
        RAISE 'the name "%" stands for %, but role % would find %; rename that table, or choose it with `gesta assign`',
            wrong.name, format('%I.%I', wrong.place, wrong.name), current_user, table_name(wrong.reached)
            USING ERRCODE = 'GE001';
    END LOOP;

    -- No other name may change its meaning. pg_class has no index by schema, but pg_depend has.
    FOR wrong IN
        SELECT meant
        FROM (SELECT DISTINCT c.relname
              FROM unnest(hidden) moved, unnest(whole) other,
                   LATERAL (SELECT (SELECT relname FROM pg_class WHERE oid = objid AND NOT relispartition)
                            FROM pg_depend
                            WHERE (refclassid, refobjid) = ('pg_namespace'::regclass, to_regnamespace(quote_ident(moved)))
                              AND classid = 'pg_class'::regclass OFFSET 0) c
              WHERE other <> moved AND to_regclass(quote_ident(other) || '.' || quote_ident(c.relname)) IS NOT NULL
             ) shared (name),
             find_table(name, whole) meant
        WHERE name NOT IN (SELECT t.name FROM gesta_table t)
          AND meant <> find_table(name, mended) AND NOT is_library_table(meant)
    LOOP
        RAISE 'a name is ambiguous: % hides a table of the store''s SQL, and searching % first would hide %; rename one of the two',
            (SELECT min(table_name(find_table(name, whole))) FROM gesta_table
             WHERE find_table(name, whole) <> find_table(name, mended)),
            array_to_string(hidden, ', '), table_name(wrong.meant) USING ERRCODE = 'GE001';
    END LOOP;
    RETURN mended;
END $$;
