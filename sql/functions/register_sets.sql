-- Gives the registry's code for each set and handler that an application declares, in order. One
-- that is new or changed is recorded only if no stored event would have fed it: its rows would be
-- missing, and a constraint would admit duplicates.
CREATE OR REPLACE FUNCTION register_sets(
    secret uuid, kinds text[], names text[], aggregate_types text[], definitions text[])
RETURNS SETOF int
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET lock_timeout = '100ms'  -- writers are turned away while it waits
AS $$
DECLARE
    codes int[];
    outdated int[];
    settled bigint;
    scanned bigint := 0;
    change record;
    place int;
    added int;
    registered bigint := 0;
BEGIN
    -- The first pass scans most of the log. Writers wait only for the second, which scans the rest.
    FOR pass IN 1 .. 2 LOOP
        IF pass = 2 THEN
            PERFORM pg_advisory_xact_lock('set_registry'::regclass::oid::int, 0);
        END IF;
        IF registered <> (SELECT count(*) FROM set_registry) THEN
            registered := (SELECT count(*) FROM set_registry);
            scanned := 0;
        END IF;
        IF EXISTS (SELECT FROM set_registry WHERE state = 'enforced' AND secret_check <> secret) THEN
            RAISE 'the secret is not the one that this store''s keys were hashed with; open it with the same secret, or with none if it had none'
                USING ERRCODE = 'GE001';
        END IF;

        SELECT array_agg(r.code ORDER BY d.place) INTO codes
        FROM unnest(kinds, names, aggregate_types, definitions)
             WITH ORDINALITY d (kind, name, aggregate_type, definition, place)
        LEFT JOIN set_registry r
          ON (r.kind, r.name, r.aggregate_type, r.definition, r.state)
           = (d.kind, d.name, d.aggregate_type, d.definition, 'enforced');
        EXIT WHEN array_position(codes, NULL) IS NULL;

        -- A constraint's name is shared by all aggregate types, so its definition must be too.
        outdated := ARRAY(
            SELECT r.code
            FROM set_registry r,
                 unnest(kinds, names, aggregate_types, definitions) d (kind, name, type, definition)
            WHERE r.state = 'enforced' AND r.name = d.name
              AND (r.kind = 'handler') = (d.kind = 'handler')
              AND CASE WHEN r.aggregate_type = d.type OR (r.kind, d.kind) = ('constraint', 'constraint')
                       THEN (r.kind, r.definition) <> (d.kind, d.definition)
                       ELSE r.kind <> 'handler' END);

        settled := horizon();
        FOR change IN
            SELECT r.kind, r.name, r.aggregate_type AS type,
                   format('has changed (it was: %s)', r.definition) AS how
            FROM set_registry r WHERE r.code = ANY (outdated)
            UNION ALL
            SELECT d.kind, d.name, d.type, 'is new'
            FROM unnest(kinds, names, aggregate_types, codes) d (kind, name, type, code)
            WHERE d.code IS NULL
        LOOP
            IF EXISTS (SELECT FROM event e
                       WHERE e.position > scanned AND e.aggregate_type = change.type
                         AND (change.kind <> 'handler' OR e.type = change.name)) THEN
                -- Another process may have just registered the same, and begun to write.
                EXIT WHEN registered <> (SELECT count(*) FROM set_registry);
                RAISE '% "%" %, but events of "%" are stored and their keys cannot be filled in; undo the change or use a new schema',
                    CASE change.kind WHEN 'handler' THEN 'the handling of' ELSE change.kind END,
                    change.name, change.how, change.type USING ERRCODE = 'GE001';
            END IF;
        END LOOP;
        scanned := settled;
    END LOOP;

    IF array_position(codes, NULL) IS NOT NULL THEN
        UPDATE set_registry SET state = 'retired' WHERE code = ANY (outdated);
        FOREACH place IN ARRAY array_positions(codes, NULL) LOOP
            INSERT INTO set_registry (kind, name, aggregate_type, definition, secret_check, state)
            VALUES (kinds[place], names[place], aggregate_types[place], definitions[place], secret,
                    'enforced')
            RETURNING code INTO added;
            codes[place] := added;
        END LOOP;
    END IF;
    RETURN QUERY SELECT unnest(codes);
END $$;
