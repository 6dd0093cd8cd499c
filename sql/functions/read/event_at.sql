-- The id and subjects of an aggregate's event, or NULLs. It stands in for a subquery, which Citus could
-- not tie to a table of the coordinator's, and runs under its callers' settings.
CREATE OR REPLACE FUNCTION event_at(
    of_type text, of_id uuid, at_version bigint, OUT id uuid, OUT subjects uuid[])
LANGUAGE plpgsql STABLE STRICT
AS $$
BEGIN
    SELECT e.id, e.subjects INTO id, subjects FROM event e
    WHERE e.aggregate_id = of_id AND e.aggregate_type = of_type AND e.version = at_version;
END $$;
