-- How far each subscription's slowest part is behind the log, and what holds it up.
CREATE OR REPLACE FUNCTION lags()
RETURNS TABLE (subscription text, positions bigint, age_us bigint, stopped_parts bigint, parked bigint)
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET jit = off
AS $$
BEGIN
    RETURN QUERY
    SELECT s.name, greatest(0, (SELECT max(position) FROM event) - s.reached),
           greatest(0, (SELECT 1000000 * extract(epoch FROM now() - e.recorded_at) FROM event e
                        WHERE e.position > s.reached ORDER BY e.position LIMIT 1))::bigint,
           s.stops, (SELECT count(*) FROM parked_event p WHERE p.subscription = s.name)
    FROM (SELECT name, min(position) AS reached, count(*) FILTER (WHERE stopped) AS stops
          FROM subscription GROUP BY name) s
    ORDER BY s.name;
END $$;
