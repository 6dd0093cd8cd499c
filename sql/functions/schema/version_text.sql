-- A library's version as people write it: 1002003 is 1.2.3.
CREATE OR REPLACE FUNCTION version_text(library int)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT (library / 1000000)::text || '.' || (library / 1000 % 1000)::text || '.' || (library % 1000)::text
$$;
