-- Some of the decisions to commit that are a minute old and concern no other stores than these, as
-- a JSON array of ids; or NULL. Decisions to abort are kept for ever, since a PREPARE or a
-- coordinator may be arbitrarily late.
CREATE OR REPLACE FUNCTION old_decisions(scanned json)
RETURNS json
LANGUAGE sql
SET search_path FROM CURRENT
SET jit = off
AS $$
    SELECT json_agg(id)
    FROM (SELECT id FROM decision
          WHERE stores <@ ARRAY(SELECT json_array_elements_text(scanned)::uuid)
            AND decided_at < now() - interval '1 min'
          LIMIT 50000) old
$$;
