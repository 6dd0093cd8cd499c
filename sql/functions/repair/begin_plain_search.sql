-- Gives those of a program's searches for unencrypted text that are not done, each with the position
-- that it has reached; and a row of NULLs if the store is known to have such text.
--
-- Once one is done, no such text can be added: raw writers are refused, and programs for which the
-- fields are not personal are shut out by a fence. But a later fence may be one that let such a program back in,
-- so after a new fence the search goes on from where it ended.
CREATE OR REPLACE FUNCTION begin_plain_search(names text[], hashes uuid[])
RETURNS TABLE (name text, reached bigint)
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET jit = off
AS $$
DECLARE
    wanted record;
BEGIN
    FOR wanted IN
        SELECT w.name, w.fields, f.fence
        FROM unnest(names, hashes) w (name, fields),
             LATERAL (SELECT coalesce(max(r.code), 0) AS fence FROM set_registry r
                      WHERE r.kind = 'shape' AND r.aggregate_type = w.name) f
        WHERE NOT EXISTS (SELECT FROM plain_search s
                          WHERE (s.name, s.fields, s.fence) = (w.name, w.fields, f.fence) AND s.is_done)
        ORDER BY w.name
    LOOP
        INSERT INTO plain_search AS s (name, fields, fence) VALUES (wanted.name, wanted.fields, wanted.fence)
        ON CONFLICT ON CONSTRAINT plain_search_pkey DO UPDATE
        SET fence = excluded.fence, is_done = s.is_done AND s.fence = excluded.fence
        RETURNING s.name, s.position INTO name, reached;
        RETURN NEXT;
    END LOOP;

    RETURN QUERY SELECT NULL::text, NULL::bigint WHERE EXISTS (SELECT FROM plain_subject);
END $$;
