-- Deletes the decisions to commit that nobody can need: those made well before `scanned_ms` ago, when
-- all their stores were seen to have nothing prepared but what is `unfinished`. Decisions to abort
-- stay, since a PREPARE or a coordinator may be arbitrarily late. Dead coordinators' leases go too.
CREATE OR REPLACE FUNCTION sweep_decisions(scanned json, scanned_ms bigint, unfinished json)
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET jit = off
SET lock_timeout = '100ms'
AS $$
BEGIN
    DELETE FROM decision
    WHERE stores <@ ARRAY(SELECT json_array_elements_text(scanned)::uuid)
      AND decided_at < now() - scanned_ms * interval '1 ms' - interval '1 min'
      AND id NOT IN (SELECT json_array_elements_text(unfinished)::uuid);
    DELETE FROM lease WHERE name LIKE 'coordinator:%' AND expires_at < now() - interval '1 min';
END $$;
