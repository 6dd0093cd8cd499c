-- A page of the log: the events after a position, in order and behind the horizon. It ends at
-- max_rows, or with the first event to reach max_bytes. `anchor`, unless NULL, is the id that the
-- event at `after` must have.
--
-- With `parts`, it gives only that page's events of one part, and of the types listed unless those
-- are NULL; and then, unless the page is empty, the position and id of its last event, with
-- 1 for a version if the page is full.
--
-- The event in a subject's own stream is left out for the part that has heard of the erasure from an
-- aggregate with the subject's id. The other parts get it if other aggregates had the subject's data,
-- since one of them may still be storing that from a page which it read before.
--
-- `past_horizon` gives what has committed so far, and so may pass over events that commit later.
-- An `after` beyond the log's end is refused, unless it `is_guess`.
CREATE OR REPLACE FUNCTION read_page(
    library int, after bigint, anchor uuid, max_rows int, max_bytes int, part int, parts int,
    past_horizon boolean, is_guess boolean, aggregate_types text[], event_types text[])
RETURNS TABLE ("position" bigint, version bigint, recorded_at timestamptz, id uuid,
               aggregate_id uuid, aggregate_type text, type text, data json, metadata json,
               origin json, keys bytea)
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET enable_sort = off
SET jit = off
SET lock_timeout = '100ms'
AS $$
DECLARE
    -- A statement of its own, so that the rows come from a later snapshot than the locks.
    settled bigint := CASE WHEN past_horizon THEN 9223372036854775807 ELSE horizon() END;
    bytes bigint;
    events int;
BEGIN
    IF library < oldest_library() THEN
        PERFORM check_library(library);
    END IF;
    IF current_setting('transaction_isolation') <> 'read committed' AND past_horizon IS NOT TRUE THEN
        RAISE 'read_log() needs READ COMMITTED, to read in a snapshot later than the horizon';
    END IF;
    IF past_horizon THEN
        PERFORM refuse_shards('be exported as of one instant', 'read its log, as `gesta tail` does')
        WHERE current_setting('transaction_isolation') <> 'read committed';
        PERFORM await_shards();
    END IF;
    IF anchor IS NOT NULL
       AND NOT EXISTS (SELECT 1 FROM event e WHERE e.position = after AND e.id = anchor) THEN
        RAISE 'the log no longer has the cursor''s event at position %; the database was restored, or a standby that lagged was promoted, so read it again from the start',
            after USING ERRCODE = 'GE001';
    END IF;
    -- A running sum would cost as much as the rows, so it is taken only for a page that is too large.
    SELECT sum(e.size), count(*), max(e.position) INTO bytes, events, settled
    FROM (SELECT e.position, e.size FROM event e WHERE e.position > after AND e.position <= settled
          ORDER BY e.position LIMIT max_rows) e;
    IF bytes > max_bytes THEN
        SELECT e.position INTO settled
        FROM (SELECT e.position, sum(e.size) OVER (ORDER BY e.position) AS bytes_so_far
              FROM event e WHERE e.position > after AND e.position <= settled) e
        WHERE e.bytes_so_far >= max_bytes LIMIT 1;
    END IF;
    IF settled IS NULL THEN
        IF anchor IS NULL AND is_guess IS NOT TRUE
           AND after > coalesce((SELECT max(e.position) FROM event e), 0) THEN
            RAISE 'position % is past the end of the log; the database was restored, or this is another store, so read it again from the start',
                after USING ERRCODE = 'GE001';
        END IF;
        RETURN;
    END IF;
    RETURN QUERY
    WITH page AS (  -- apart, since Citus cannot join it to `subject` on the workers
        SELECT * FROM event e
        WHERE e.position > after AND e.position <= settled
          AND (parts IS NULL OR ((e.aggregate_type = ANY (aggregate_types)) IS NOT FALSE
                                 AND (e.type = ANY (event_types)) IS NOT FALSE
                                 AND CASE WHEN e.aggregate_type <> 'gesta:Subject' OR aggregate_types IS NULL
                                          THEN parts = 1 OR part_of(e.aggregate_id, parts) = part
                                          WHEN part_of(e.aggregate_id, parts) = part
                                          THEN NOT (e.data::jsonb -> 'aggregates') ?| aggregate_types
                                          ELSE e.data ->> 'others' <> '0' END)))
    SELECT e.position, e.version, e.recorded_at, e.id, e.aggregate_id, e.aggregate_type, e.type,
           e.data, e.metadata, e.origin,
           CASE WHEN e.subjects IS NOT NULL THEN
               (SELECT string_agg(uuid_send(k.id) || k.key, '')
                FROM subject k WHERE k.id = ANY (e.subjects)) END
    FROM page e
    ORDER BY e.position;
    IF parts IS NOT NULL THEN
        SELECT e.position, e.id INTO "position", id FROM event e WHERE e.position = settled;
        version := (events = max_rows OR bytes >= max_bytes)::int;
        RETURN NEXT;
    END IF;
END $$;
