-- How long ago the first event after a position was recorded; 0 if there is none.
CREATE OR REPLACE FUNCTION age_after(reached bigint)
RETURNS interval
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    since timestamptz;
BEGIN
    SELECT recorded_at INTO since FROM event WHERE position > reached ORDER BY position LIMIT 1;
    RETURN greatest(interval '0', now() - since);
END $$;
