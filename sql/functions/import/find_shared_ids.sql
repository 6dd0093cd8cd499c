-- A CloudEvent's id need only be unique within its source, but a stored event's is unique in the
-- store. So an id belongs to the aggregate type under which it was first imported.
--
-- The lists are those of import_batch(). This gives in order the places, from 1, of the events
-- whose ids belong to another type, in the store or earlier in the list. The importer gives
-- those other ids.
CREATE OR REPLACE FUNCTION find_shared_ids(
    aggregate_name text[], aggregate_key uuid[], event_aggregate int[], event_id uuid[])
RETURNS SETOF int
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
AS $$
DECLARE
    owners text[];
    untyped uuid[];
    found_owners jsonb;
BEGIN
    PERFORM refuse_shards('take an import', 'import into a store before it is distributed');

    -- A row from version 1 names no type. Nearly always it is this very event, imported again.
    SELECT array_agg(owner ORDER BY i), array_agg(id) FILTER (WHERE is_imported AND owner IS NULL)
    INTO owners, untyped
    FROM (SELECT i, s.id, k.id IS NOT NULL AS is_imported, CASE
              WHEN k.id IS NULL OR k.aggregate_type IS NOT NULL THEN k.aggregate_type
              WHEN (event_at(aggregate_name[a], aggregate_key[a], k.version)).id = s.id
              THEN aggregate_name[a] END AS owner
          FROM unnest(event_aggregate, event_id) WITH ORDINALITY s (a, id, i)
          LEFT JOIN LATERAL (SELECT * FROM imported_event WHERE id = s.id OFFSET 0) k ON true
          OFFSET 0) known;

    -- Only a scan finds the rest, since events have no index by id. IS TRUE has the list
    -- hashed, where a join might go through it for each event.
    IF untyped IS NOT NULL THEN
        SELECT jsonb_object_agg(id, aggregate_type) INTO found_owners
        FROM event WHERE (id IN (SELECT unnest(untyped))) IS TRUE;
    END IF;

    RETURN QUERY
    SELECT i::int
    FROM (SELECT i, aggregate_name[a] AS type,
                 coalesce(owner, found_owners ->> id::text,
                          first_value(aggregate_name[a]) OVER (PARTITION BY id ORDER BY i)) AS owner
          FROM unnest(event_aggregate, event_id, owners) WITH ORDINALITY s (a, id, owner, i)) judged
    WHERE owner <> type ORDER BY i;
END $$;
