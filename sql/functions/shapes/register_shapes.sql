-- Carries out what a program has concluded from read_shapes() at `revision`, or none of it:
--
--   added    its shapes that are not in use yet
--   kept     the ids of those that are
--   misfits  the ids of shapes that it cannot read, and of which there must be no events
--   fenced   aggregate types that the programs now running may no longer use
--
-- Gives the place, from 1, of a misfit that may have events; -1 if a commit is in the way; else 0,
-- also when the revision has passed. The caller then reads again. With `only_check` it just looks
-- for the misfits' events.
CREATE OR REPLACE FUNCTION register_shapes(revision bigint, plan jsonb, only_check boolean)
RETURNS int
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET jit = off
AS $$
DECLARE
    kept CONSTANT int[] := ARRAY(SELECT jsonb_array_elements(plan -> 'kept')::int);
    misfits CONSTANT int[] := ARRAY(SELECT jsonb_array_elements(plan -> 'misfits')::int);
    fenced CONSTANT text[] := ARRAY(SELECT DISTINCT jsonb_array_elements_text(plan -> 'fenced'));
    settled CONSTANT bigint := CASE WHEN fenced <> '{}' THEN horizon() END;
    scanned bigint := 0;
    drawn bigint;
    misfit event_shape;
BEGIN
    IF NOT only_check THEN
        PERFORM pg_advisory_xact_lock('event_shape'::regclass::oid::int, 0);
        IF revision <> (SELECT count(*) + count(until) FROM event_shape) THEN
            RETURN 0;
        END IF;
    END IF;

    -- The first pass scans most of the log. Writers wait only for the second, which scans the rest.
    FOR pass IN 1 .. 2 LOOP
        FOR misfit IN SELECT * FROM event_shape WHERE id = ANY (misfits) ORDER BY id LOOP
            IF EXISTS (SELECT 1 FROM event e
                       WHERE e.position > greatest(misfit.since, scanned)
                         AND e.position <= coalesce(misfit.until, 9223372036854775807)
                         AND e.aggregate_type = misfit.aggregate_type AND e.type = misfit.type) THEN
                RETURN array_position(misfits, misfit.id);
            END IF;
        END LOOP;
        IF only_check THEN
            RETURN 0;
        END IF;
        EXIT WHEN pass = 2 OR fenced = '{}';
        scanned := settled;
        IF NOT lock_sets(fenced || ARRAY(SELECT aggregate_type FROM event_shape WHERE id = ANY (misfits))) THEN
            RETURN -1;
        END IF;
    END LOOP;

    SELECT last_value INTO drawn FROM event_position;
    UPDATE event_shape SET until = since WHERE id = ANY (misfits);
    UPDATE event_shape SET until = drawn
    WHERE aggregate_type = ANY (fenced) AND until IS NULL AND id <> ALL (kept);
    UPDATE set_registry SET state = 'retired' WHERE kind = 'shape' AND aggregate_type = ANY (fenced);
    INSERT INTO set_registry (kind, name, aggregate_type, definition, secret_check, state)
    SELECT 'shape', '', type, format('from position %s', drawn),
           '00000000-0000-0000-0000-000000000000', 'enforced'
    FROM unnest(fenced) type;

    -- Events that came before a name's first shape, by an import say, are taken to have it.
    INSERT INTO event_shape (aggregate_type, type, written, shape, since)
    SELECT a.aggregate, a.name, a.written, a.shape,
           CASE WHEN EXISTS (SELECT FROM event_shape s
                             WHERE (s.aggregate_type, s.type) = (a.aggregate, a.name) AND s.written)
                THEN drawn ELSE 0 END
    FROM jsonb_to_recordset(plan -> 'added') a (aggregate text, name text, written boolean, shape jsonb);
    RETURN 0;
END $$;
