-- The names of the sets that must be built for these declarations to be enforced. Raises an error if
-- that would undo a newer program's change, or leave a part of a constraint out.
CREATE OR REPLACE FUNCTION find_rebuilt(wanted set_registry[])
RETURNS text[]
LANGUAGE plpgsql
AS $$
DECLARE
    names text[] := ARRAY(
        SELECT DISTINCT s.name FROM unnest(wanted) s
        WHERE s.kind <> 'handler'
          AND (s.code IS NULL OR s.aggregate_type IN (SELECT aggregate_type FROM unnest(wanted)
                                                      WHERE kind = 'handler' AND code IS NULL)));
    fault record;
BEGIN
    SELECT w.name, w.aggregate_type INTO fault
    FROM unnest(wanted) w
    JOIN set_registry past USING (kind, name, aggregate_type, definition)
    JOIN set_registry present USING (name, aggregate_type)
    WHERE w.code IS NULL AND past.state = 'retired' AND past.was_enforced
      AND present.state IN ('enforced', 'stale') AND present.kind <> 'shape'
      AND (present.kind = 'handler') = (w.kind = 'handler')
      AND (present.kind, present.definition) <> (w.kind, w.definition)
      AND (w.kind <> 'handler' OR NOT EXISTS (
          SELECT FROM unnest(wanted) s
          WHERE s.kind <> 'handler' AND s.code IS NULL AND s.aggregate_type = w.aggregate_type))
    LIMIT 1;
    IF FOUND THEN
        RAISE 'a newer program has changed "%" of "%"; upgrade this one or, to go back, retire the sets concerned or raise their revisions',
            fault.name, fault.aggregate_type USING ERRCODE = 'GE001';
    END IF;
    SELECT r.name, r.aggregate_type INTO fault
    FROM set_registry r
    WHERE r.kind IN ('constraint', 'index') AND r.state IN ('enforced', 'stale') AND r.name = ANY (names)
      AND (r.name, r.aggregate_type) NOT IN (SELECT name, aggregate_type FROM unnest(wanted)
                                             WHERE kind <> 'handler')
    LIMIT 1;
    IF FOUND THEN
        RAISE 'set "%" must be built again, but the store has it for "%" too; declare that, give this set another name, or retire it first',
            fault.name, fault.aggregate_type USING ERRCODE = 'GE001';
    END IF;
    RETURN names;
END $$;
