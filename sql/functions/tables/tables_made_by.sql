-- The bare names that a setup's text gives to CREATE TABLE. This is only for refusing a setup whose
-- tables will not be there: what a setup has made is read from the catalog.
CREATE OR REPLACE FUNCTION tables_made_by(statements text)
RETURNS SETOF text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT coalesce(replace(found[1], '""', '"'), lower(found[2]))
    FROM regexp_matches(
        statements,
        '\mCREATE\s+(?:UNLOGGED\s+)?TABLE\s+(?:IF\s+NOT\s+EXISTS\s+)?(?:"((?:[^"]|"")+)"|(\w+))\s*(?:\(|\mAS\M)',
        'gi') found
$$;
