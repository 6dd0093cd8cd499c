-- read_page(), for readers without the library. Their views and calls depend on its parameters and its
-- result, so those never change. Such a reader may start from horizon(), which can lie beyond the last
-- event; it is the anchor that tells it of a restore.
--
-- A worker of format 1 calls this too. It can commit nothing, so what its listeners did outside the
-- database would be done again. It is known by its statement, whose text that release has fixed.
CREATE OR REPLACE FUNCTION read_log(
    after bigint, anchor uuid, max_rows int, max_bytes int, part int DEFAULT NULL,
    parts int DEFAULT NULL, past_horizon boolean DEFAULT false, aggregate_types text[] DEFAULT NULL,
    event_types text[] DEFAULT NULL)
RETURNS TABLE ("position" bigint, version bigint, recorded_at timestamptz, id uuid,
               aggregate_id uuid, aggregate_type text, type text, data json, metadata json,
               origin json, keys bytea)
LANGUAGE plpgsql
SET search_path FROM CURRENT
AS $$
BEGIN
    IF parts IS NOT NULL AND current_query() LIKE 'SELECT * FROM "%".read_log($1,$2,$3,$4,$5,$6,$7,$8,$9)' THEN
        PERFORM check_library(1000);
    END IF;
    RETURN QUERY
    SELECT * FROM read_page(NULL, after, anchor, max_rows, max_bytes, part, parts, past_horizon, true,
                            aggregate_types, event_types);
END $$;
