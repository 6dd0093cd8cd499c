-- What `gesta verify` shows: see docs/cli.md. Each check gives up to `most` faults. Being STABLE, it
-- sees all tables in one snapshot; a sequence is read later, and can only have risen.
CREATE OR REPLACE FUNCTION find_faults(most int)
RETURNS TABLE ("check" text, fault text)
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
SET jit = off
AS $$
DECLARE
    last CONSTANT bigint := coalesce((SELECT max(position) FROM event), 0);
BEGIN
    PERFORM refuse_shards('be verified', 'no snapshot spans its nodes');
    RETURN QUERY
    WITH broken AS MATERIALIZED (
        SELECT * FROM (
            SELECT aggregate_type, aggregate_id, version, position,
                   lag(version, 1, 0::bigint) OVER stream AS version_before,
                   lag(position, 1, 0::bigint) OVER stream AS position_before
            FROM event WINDOW stream AS (PARTITION BY aggregate_id, aggregate_type ORDER BY version)) e
        WHERE version - 1 <> version_before OR position <= position_before)
    (SELECT 'versions', format('%s %s goes from version %s to %s',
                               aggregate_type, aggregate_id, version_before, version)
     FROM broken WHERE version - 1 <> version_before LIMIT most)
    UNION ALL
    (SELECT 'order', format('version %s of %s %s is at position %s, which is not after %s',
                            version, aggregate_type, aggregate_id, position, position_before)
     FROM broken WHERE position <= position_before LIMIT most);

    RETURN QUERY
    SELECT 'ids', format('%s events have the id %s, from position %s on', count(*), id, min(position))
    FROM event GROUP BY id HAVING count(*) > 1 LIMIT most;
    RETURN QUERY
    SELECT 'positions', format('%s events are at position %s', count(*), position)
    FROM event GROUP BY position HAVING count(*) > 1 LIMIT most;
    RETURN QUERY
    SELECT 'sequences', format('event_position is at %s, but the log is at %s', last_value, last)
    FROM event_position WHERE last_value - (NOT is_called)::int < last
    UNION ALL
    SELECT 'sequences', format('lease_fence is at %s, but a lease has the fence %s', last_value, l.fence)
    FROM lease_fence, (SELECT max(fence) AS fence FROM lease) l
    WHERE last_value - (NOT is_called)::int < l.fence;
    RETURN QUERY
    SELECT 'sizes', format('the event at position %s has %s bytes, not %s', position, bytes, size)
    FROM (SELECT position, size, octet_length(data::text) + coalesce(octet_length(metadata::text), 0)
                                 + coalesce(octet_length(origin::text), 0) AS bytes FROM event) e
    WHERE size <> bytes LIMIT most;
    RETURN QUERY
    SELECT 'imports', format('the imported event %s is gone', i.id)
    FROM imported_event i
    WHERE NOT EXISTS (SELECT FROM event e WHERE e.id = i.id AND e.version = i.version) LIMIT most;
    RETURN QUERY
    SELECT 'subjects', format('the event at position %s has personal data of %s, who has no key',
                              e.position, s.id)
    FROM event e, unnest(e.subjects) s (id)
    WHERE e.subjects IS NOT NULL
      AND NOT EXISTS (SELECT FROM subject k
                      WHERE k.id = s.id AND length(k.key) = 72 /* WRAPPED_KEY_BYTES */)
    LIMIT most;

    RETURN QUERY
    SELECT 'types', format('%s events of %s have the type %s, which no program has known, from position %s on',
                           count(*), e.aggregate_type, e.type, min(e.position))
    FROM event e
    WHERE e.aggregate_type IN (SELECT aggregate_type FROM event_shape)
      AND e.type NOT IN ('gesta:Forgotten', 'gesta:Redacted')
      AND NOT EXISTS (SELECT FROM event_shape s WHERE (s.aggregate_type, s.type) = (e.aggregate_type, e.type))
    GROUP BY e.aggregate_type, e.type LIMIT most;
    RETURN QUERY
    SELECT 'plain', format('%s has personal text of %s subjects that is not encrypted; run `admin encrypt`',
                           p.name, count(*))
    FROM plain_subject p GROUP BY p.name LIMIT most;

    RETURN QUERY
    SELECT 'sets', format('%s of %s must be built again; if the program does not open, run `admin verify`',
                          r.name, r.aggregate_type)
    FROM set_registry r WHERE r.state = 'stale' LIMIT most;
    RETURN QUERY
    SELECT 'clashes', format('%s %s wants a key of %s that another holds', r.aggregate_type, c.aggregate_id, r.name)
    FROM set_clash c JOIN set_registry r USING (code) WHERE r.state <> 'retired' LIMIT most;
    RETURN QUERY
    SELECT DISTINCT p.fault,
           format('%s %s %s; run `admin verify`', r.aggregate_type, p.id,
                  CASE p.fault WHEN 'unfit' THEN format('has a value that cannot be a key of %s', r.name)
                               ELSE 'has an event that its program could not read' END)
    FROM find_placeholders(ARRAY(SELECT code FROM set_registry WHERE state <> 'retired'), NULL, most) p
    JOIN set_registry r USING (code);
    RETURN QUERY
    WITH keys AS NOT MATERIALIZED (
        SELECT 'constraint' AS kind, code, aggregate_id FROM set_constraint
        UNION ALL SELECT 'index', code, aggregate_id FROM set_secondary_index)
    (SELECT 'registry', format('%s keys have the code %s, which names no %s', count(*), k.code, k.kind)
     FROM keys k WHERE NOT EXISTS (SELECT FROM set_registry r WHERE r.code = k.code AND r.kind = k.kind)
     GROUP BY k.code, k.kind LIMIT most)
    UNION ALL
    (SELECT 'keys', format('%s %s holds a key of %s, but has no events',
                           r.aggregate_type, k.aggregate_id, r.name)
     FROM keys k JOIN set_registry r USING (code)
     WHERE r.state <> 'retired' AND NOT EXISTS (
         SELECT FROM event e WHERE e.aggregate_id = k.aggregate_id AND e.aggregate_type = r.aggregate_type)
     LIMIT most);

    RETURN QUERY
    SELECT 'checkpoints', format('part %s of %s rests on an event at position %s that the log lacks',
                                 s.part, s.name, s.position)
    FROM subscription s
    WHERE s.position <> 0 AND NOT EXISTS (
        SELECT FROM event e WHERE e.position = s.position AND e.id = coalesce(s.event_id, e.id))
    LIMIT most;
    RETURN QUERY
    SELECT 'parked', format('%s has parked version %s of %s %s, which is not stored',
                            p.subscription, p.version, p.aggregate_type, p.aggregate_id)
    FROM parked_event p
    WHERE NOT EXISTS (SELECT FROM event e WHERE (e.aggregate_id, e.aggregate_type, e.version)
                                                = (p.aggregate_id, p.aggregate_type, p.version))
    LIMIT most;
    RETURN QUERY
    SELECT 'snapshots', format('%s %s has a snapshot of a version %s that is not stored',
                               s.aggregate_type, s.aggregate_id, s.version)
    FROM snapshot s
    WHERE NOT EXISTS (SELECT FROM event e WHERE (e.aggregate_id, e.aggregate_type, e.version, e.id)
                                                = (s.aggregate_id, s.aggregate_type, s.version, s.head))
    LIMIT most;
END $$;
