-- Deletes the `old` decisions, whose stores have since been seen to have nothing prepared but what is
-- `unfinished`. Dead coordinators' leases go too.
CREATE OR REPLACE FUNCTION sweep_decisions(old json, unfinished json)
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET jit = off
SET lock_timeout = '100ms'
AS $$
BEGIN
    DELETE FROM decision
    WHERE id = ANY (ARRAY(SELECT json_array_elements_text(old)::uuid
                          EXCEPT SELECT json_array_elements_text(unfinished)::uuid));
    DELETE FROM lease WHERE name LIKE 'coordinator:%' AND expires_at < now() - interval '1 min';
END $$;
