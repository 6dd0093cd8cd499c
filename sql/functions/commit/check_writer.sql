-- Raises an error unless a batch may write: its store is this one, its attempt has not been
-- abandoned, and its writer knows exactly the enforced sets and handlers of what it writes. It must
-- also know the fences of what it reads or writes. A raw writer has NULL for known_codes, and may
-- write no aggregate type that a domain has declared.
CREATE OR REPLACE FUNCTION check_writer(
    store uuid, attempt uuid, known_codes int[],
    aggregate_types text[], event_aggregates int[], event_types text[])
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    unknown record;
    declared text[];
BEGIN
    IF store IS DISTINCT FROM (SELECT id FROM gesta_store) THEN
        RAISE 'the schema holds another store than the one that was opened; open it again'
            USING ERRCODE = 'GE001';
    END IF;
    IF EXISTS (SELECT FROM abandoned_attempt WHERE id = attempt) THEN
        RAISE 'attempt % was abandoned by its sender', attempt;
    END IF;

    IF known_codes IS NULL THEN
        IF event_types IS NOT NULL THEN
            declared := declared_types(aggregate_types);
        END IF;
        IF declared <> '{}' THEN
            RAISE 'a domain has declared "%", and raw events would slip past its rules; write through the domain, or with its program''s `admin import`',
                declared[1] USING ERRCODE = 'GE001';
        END IF;
        RETURN;
    END IF;

    SELECT kind, name, aggregate_type, state INTO unknown FROM set_registry
    WHERE kind = 'shape' AND state = 'enforced' AND code <> ALL (known_codes)
      AND aggregate_type = ANY (aggregate_types)
    LIMIT 1;
    IF FOUND THEN
        RAISE 'another program has changed the events of "%" so that the two cannot run side by side; upgrade or restart this one',
            unknown.aggregate_type USING ERRCODE = 'GE001';
    END IF;
    SELECT r.kind, r.name, r.aggregate_type, r.state INTO unknown
    FROM set_registry r
    WHERE r.kind <> 'shape'
      AND CASE WHEN r.code = ANY (known_codes) THEN r.state <> 'enforced'
               ELSE r.state IN ('enforced', 'stale') END
      AND EXISTS (SELECT FROM generate_series(1, cardinality(event_types)) i
                  WHERE aggregate_types[event_aggregates[i]] = r.aggregate_type
                    AND (r.kind <> 'handler' OR event_types[i] = r.name))
    ORDER BY r.kind, r.name LIMIT 1;
    IF FOUND THEN
        RAISE 'the store has % "%" for "%", which %', unknown.kind, unknown.name, unknown.aggregate_type,
            CASE WHEN unknown.state = 'stale' THEN 'must be built again; open the store again'
                 ELSE 'this program lacks or defines otherwise; upgrade the program, or retire the set' END
            USING ERRCODE = 'GE001';
    END IF;
END $$;
