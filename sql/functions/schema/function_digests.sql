-- A digest of each function in a schema: of its body, its settings and the schema's name. It uses
-- nothing that a dump and restore, or another version of PostgreSQL, would spell otherwise. Bodies
-- are written as strings for that reason, since the server keeps no text of the other kind.
CREATE OR REPLACE FUNCTION function_digests(schema text)
RETURNS TABLE (function oid, signature text, digest text)
LANGUAGE sql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT p.oid, format('%s(%s)', p.proname, oidvectortypes(p.proargtypes)),
           left(encode(sha256(textsend(concat_ws(
               ' ', schema, p.provolatile, p.proisstrict, p.prosecdef, p.proconfig, p.prosrc))), 'hex'), 16)
    FROM pg_proc p
    WHERE p.pronamespace = (SELECT oid FROM pg_namespace WHERE nspname = schema)
$$;
