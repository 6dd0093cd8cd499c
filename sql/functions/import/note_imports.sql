-- Lists in imported_event the events that an import through a domain has just stored, as
-- import_batch() does for its own.
CREATE OR REPLACE FUNCTION note_imports(types text[], aggregates uuid[], versions bigint[], ids uuid[])
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET enable_seqscan = off
SET jit = off
AS $$
BEGIN
    INSERT INTO imported_event (version, native, id, aggregate_type)
    SELECT version,
           CASE WHEN base = 0 THEN 0 ELSE coalesce(
               (SELECT native FROM imported_event WHERE id = (event_at(type, aggregate, base)).id), base) END,
           e.id, e.type
    FROM (SELECT *, min(version) OVER (PARTITION BY aggregate, type) - 1 AS base
          FROM unnest(types, aggregates, versions, ids) u (type, aggregate, version, id)) e;
END $$;
