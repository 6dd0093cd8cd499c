-- Gives a part's checkpoint, and records the lease with the fence `mine` as its holder; or with
-- `leaving`, that this holder has handed it over. `orphaned` means that an earlier holder did not.
--
-- There is no row for a program that must not run the part:
-- - it has another number of parts;
-- - it keeps a set that is no longer enforced;
-- - that set has gained a handler or an aggregate type which is not among its `known_codes`.
CREATE OR REPLACE FUNCTION open_checkpoint(
    library int, wanted text, number int, parts int, mine bigint, leaving boolean, set_code int,
    known_codes int[])
RETURNS TABLE (revision bigint, "position" bigint, event_id uuid, attempts int, failing boolean,
               stopped boolean, fresh boolean, orphaned boolean, has_parked boolean,
               has_retries boolean)
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET lock_timeout = '100ms'
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
AS $$
BEGIN
    PERFORM check_library(library);
    RETURN QUERY
    SELECT s.revision, s.position, s.event_id, s.attempts, s.error IS NOT NULL, s.stopped, s.fresh,
           s.fence IS NOT NULL AND s.fence <> mine,
           EXISTS (SELECT FROM parked_event p WHERE p.subscription = wanted),
           EXISTS (SELECT FROM find_parked(wanted, NULL, number, parts))
    FROM subscription s
    WHERE (s.name, s.part) = (wanted, number)
      AND (SELECT count(*) FROM subscription WHERE name = wanted) = parts
      AND (set_code IS NULL OR EXISTS (
          SELECT FROM set_registry kept
          WHERE kept.code = set_code AND kept.state = 'enforced' AND NOT EXISTS (
              SELECT FROM set_registry part JOIN set_registry r USING (aggregate_type)
              WHERE (part.name, part.kind, part.state) = (kept.name, kept.kind, 'enforced')
                AND (r.code = part.code OR r.kind = 'handler') AND r.state = 'enforced'
                AND r.code <> ALL (known_codes))));

    UPDATE subscription SET fence = CASE WHEN NOT leaving THEN mine END
    WHERE (name, part) = (wanted, number)
      AND CASE WHEN leaving THEN fence = mine
               ELSE fence IS DISTINCT FROM mine AND EXISTS (SELECT FROM lease WHERE fence = mine) END;
END $$;
