-- The declarations of plan_sets() as rows of the registry. Those that are enforced have their code,
-- unless it is `outdated`. All have the caller's version of Unicode.
CREATE OR REPLACE FUNCTION match_sets(secret uuid, declared jsonb, known_unicode text, outdated int[])
RETURNS set_registry[]
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN ARRAY(
        SELECT jsonb_populate_record(r, jsonb_build_object(
            'kind', d -> 'kind', 'name', d -> 'name', 'aggregate_type', d -> 'type',
            'definition', d -> 'definition', 'secret_check', secret,
            'is_eventual', (d ->> 'is_eventual')::boolean IS TRUE,
            'is_folded', (d ->> 'is_folded')::boolean IS TRUE,
            'unicode', string_to_array(known_unicode, '.')::int[]))
        FROM jsonb_array_elements(declared) WITH ORDINALITY e (d, place)
        LEFT JOIN set_registry r
          ON (r.kind, r.name, r.aggregate_type, r.definition, r.state)
           = (d ->> 'kind', d ->> 'name', d ->> 'type', d ->> 'definition', 'enforced')
         AND (r.kind = 'handler' OR r.secret_check = secret) AND r.code <> ALL (outdated)
         -- A worker that still runs with an older Unicode could not make the keys that this caller
         -- lets in. A new code takes the set from it.
         AND (r.is_eventual AND r.is_folded
              AND r.unicode < string_to_array(known_unicode, '.')::int[]) IS NOT TRUE
        ORDER BY place);
END $$;
