-- For the check at open: says why the store must be installed again, or gives NULL. The schema is
-- named by the caller, since after a rename the functions' own search path leads elsewhere.
CREATE OR REPLACE FUNCTION find_changes(schema text)
RETURNS text
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET jit = off
AS $$
DECLARE
    changed text;
BEGIN
    PERFORM set_config('search_path', format('%I, pg_temp', schema), true);
    SELECT min(split_part(recorded.key, '(', 1)) INTO changed
    FROM (SELECT f.* FROM gesta_store, jsonb_each_text(functions) f
          EXCEPT SELECT signature, digest FROM function_digests(schema)) recorded;
    IF changed IS NOT NULL THEN
        RETURN format('its function %s() is not as it was installed', changed);
    END IF;
    RETURN (SELECT format('its sequence %s is behind its rows, as after logical replication',
                          min(sequence::text))
            FROM find_sequences_behind() HAVING count(*) > 0);
END $$;
