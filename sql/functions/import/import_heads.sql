-- For match_events(): each aggregate's last version, and the last that imported_event may lack.
-- The second is worked out only if `counts`, that is, if some event comes without a version.
CREATE OR REPLACE FUNCTION import_heads(
    counts boolean, aggregate_name text[], aggregate_key uuid[], OUT heads bigint[], OUT natives bigint[])
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    SELECT array_agg(coalesce(h.version, 0)), array_agg(coalesce(h.native, h.version, 0))
    INTO heads, natives
    FROM generate_series(1, cardinality(aggregate_key)) a
    LEFT JOIN LATERAL (
        SELECT e.version,
               CASE WHEN counts THEN (SELECT native FROM imported_event WHERE id = e.id) END AS native
        FROM event e WHERE e.aggregate_id = aggregate_key[a] AND e.aggregate_type = aggregate_name[a]
        ORDER BY e.version DESC LIMIT 1) h ON true;
END $$;
