-- What a program that opens must know of the aggregate types in a JSON array, as of one instant:
-- the recorded shapes of their events, and the codes of their fences.
CREATE OR REPLACE FUNCTION read_shapes(aggregate_types json)
RETURNS json
LANGUAGE sql STABLE
SET search_path FROM CURRENT
AS $$
    SELECT json_build_object(
        'revision', (SELECT count(*) + count(until) FROM event_shape),
        'shapes', ARRAY(
            SELECT json_build_object(
                'id', id, 'aggregate', aggregate_type, 'name', type, 'written', written,
                'shape', shape, 'in_use', until IS NULL, 'eventless', coalesce(until = since, false))
            FROM event_shape
            WHERE aggregate_type IN (SELECT json_array_elements_text(aggregate_types))
            ORDER BY id),
        'fences', ARRAY(
            SELECT max(code) FROM set_registry
            WHERE kind = 'shape' AND state = 'enforced'
              AND aggregate_type IN (SELECT json_array_elements_text(aggregate_types))
            GROUP BY aggregate_type))
$$;
