-- For status(): the first `most` of the faults that count_set_faults(NULL) counts.
CREATE OR REPLACE FUNCTION show_set_faults(most int)
RETURNS json[]
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
SET jit = off
AS $$
DECLARE
    nil CONSTANT uuid := '00000000-0000-0000-0000-000000000000';
    codes CONSTANT int[] := ARRAY(SELECT code FROM set_registry WHERE state IN ('enforced', 'building'));
BEGIN
    RETURN ARRAY(
        SELECT json_build_object('set', r.name, 'state', r.state, 'fault', f.fault,
                                 'source', r.aggregate_type, 'subject', f.id, 'holder', f.holder)
        FROM (SELECT code, id, 'clash' AS fault, holder FROM list_clashes(codes, 0, nil, nil, most)
              UNION ALL
              SELECT code, id, fault, NULL FROM find_placeholders(codes, NULL, most)) f
        JOIN set_registry r USING (code)
        ORDER BY f.code, f.fault, f.id LIMIT most);
END $$;
