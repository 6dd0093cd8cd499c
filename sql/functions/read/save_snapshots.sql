-- Replaces snapshots. Any one is right, even over a newer: a reader checks its shape, its checksum
-- and its head before it trusts it. For the same reason it need not wait for the disk.
--
-- A type that has become personal gets none. A program from before may still read it, and has text in
-- its cache that has been encrypted or erased since. A later fence may have let that program back in.
CREATE OR REPLACE FUNCTION save_snapshots(
    library int, types text[], ids uuid[], versions bigint[], heads uuid[], shapes uuid[], checksums uuid[],
    states json[])
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET lock_timeout = '100ms'
AS $$
BEGIN
    PERFORM check_library(library);
    PERFORM set_config('synchronous_commit', 'off', true);
    INSERT INTO snapshot (aggregate_type, aggregate_id, version, head, shape, checksum, state)
    SELECT DISTINCT ON (s.id, s.type) *
    FROM unnest(types, ids, versions, heads, shapes, checksums, states) s (type, id, version)
    WHERE NOT EXISTS (SELECT FROM plain_search p
                      WHERE p.name = s.type
                        AND NOT EXISTS (SELECT FROM set_registry r
                                        WHERE r.kind = 'shape' AND r.aggregate_type = p.name
                                          AND r.code > p.fence))
    ORDER BY s.id, s.type, s.version DESC
    ON CONFLICT (aggregate_id, aggregate_type) DO UPDATE
    SET version = excluded.version, head = excluded.head, shape = excluded.shape,
        checksum = excluded.checksum, state = excluded.state;
END $$;
