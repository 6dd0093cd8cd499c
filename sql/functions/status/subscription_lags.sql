-- How far each subscription's slowest part is behind the log, and what holds it up.
CREATE OR REPLACE FUNCTION subscription_lags()
RETURNS TABLE (subscription text, positions bigint, age_us bigint, stopped_parts bigint, parked bigint)
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET jit = off
AS $$
DECLARE
    last CONSTANT bigint := (SELECT max(position) FROM event);
BEGIN
    RETURN QUERY
    SELECT s.name, greatest(0, last - s.reached),
           (1000000 * extract(epoch FROM age_after(s.reached)))::bigint,
           s.stops, (SELECT count(*) FROM parked_event p WHERE p.subscription = s.name)
    FROM (SELECT name, min(position) AS reached, count(*) FILTER (WHERE stopped) AS stops
          FROM subscription GROUP BY name) s
    ORDER BY s.name;
END $$;
