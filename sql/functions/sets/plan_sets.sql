-- Compares the sets and set handlers that an application declares with the registry, and gives a row
-- for each, in order. What is new or changed is enforced at once if no stored event would affect
-- it. Otherwise it gets rows that are `building`, for the application to fill, or finds those of an
-- earlier try. A set that is built has a new generation, and so other hashes than the one in force.
--
-- A last row, without a code, has `reached` and `since` of that build, as in set_registry. It also
-- tells whether any of the sets may have placeholders, and whether any has yet to be used with the
-- caller's Unicode. No rows at all mean that a commit under way could not be waited for.
--
-- `declared` is an array of {kind, name, type, definition, is_eventual, is_folded, events}; a
-- handler's `events` are the stored names of its event. With `previous`, the store may have that
-- secret instead. The sets with the codes in `outdated` count as changed.
CREATE OR REPLACE FUNCTION plan_sets(
    secret uuid, previous uuid, declared jsonb, known_unicode text, outdated int[],
    may_build boolean, may_enforce boolean)
RETURNS TABLE (code int, generation int, building boolean, reached bigint, since bigint,
               may_have_faults boolean, is_unicode_newer boolean)
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET lock_timeout = '100ms'  -- writers are turned away while it waits
SET jit = off
AS $$
#variable_conflict use_column
DECLARE
    wanted set_registry[];  -- with the code and generation of a match that is enforced
    is_settled boolean;
    scanned bigint := 0;
    cause text;
    rebuilt text[] := '{}';
BEGIN
    -- The second pass scans most of the log. Writers wait only for the third, which scans the rest.
    FOR pass IN 1 .. 3 LOOP
        is_settled := check_secret(secret, previous);
        wanted := match_sets(secret, declared, known_unicode, outdated);
        PERFORM check_unicode(wanted);
        is_settled := is_settled AND NOT EXISTS (SELECT FROM unnest(wanted) WHERE code IS NULL);
        EXIT WHEN is_settled;
        IF pass = 1 THEN
            PERFORM pg_advisory_xact_lock('set_registry'::regclass::oid::int, 1);
            CONTINUE;
        END IF;
        since := horizon();
        cause := find_set_needing_backfill(wanted, declared, scanned);
        scanned := since;
        EXIT WHEN cause IS NOT NULL OR NOT may_enforce;
        IF pass = 2 THEN
            IF NOT lock_changes(ARRAY(SELECT w FROM unnest(wanted) w WHERE w.code IS NULL), secret) THEN
                RETURN;
            END IF;
        END IF;
    END LOOP;

    IF cause IS NOT NULL THEN
        IF NOT may_build THEN
            RAISE '%, and stored events must be replayed for it; run gesta_backfill() and then open the store without no_backfill',
                cause USING ERRCODE = 'GE001';
        END IF;
        rebuilt := find_rebuilt(wanted);
    END IF;
    IF NOT is_settled AND (cause IS NOT NULL OR may_enforce) THEN
        wanted := begin_sets(wanted, rebuilt, outdated);
        IF cause IS NULL THEN
            PERFORM enforce_sets(ARRAY(SELECT code FROM unnest(wanted)), secret, previous, false);
        END IF;
    END IF;
    RETURN QUERY
    SELECT coalesce(w.code, 0), w.generation, r.state = 'building', NULL::bigint, NULL::bigint,
           NULL::boolean, NULL::boolean
    FROM unnest(wanted) WITH ORDINALITY w LEFT JOIN set_registry r ON r.code = w.code
    ORDER BY w.ordinality;
    RETURN QUERY
    SELECT NULL::int, NULL::int, coalesce(bool_or(r.state = 'building'), false),
           min(r.reached) FILTER (WHERE r.state = 'building'),
           min(r.since) FILTER (WHERE r.state = 'building'),
           coalesce(bool_or(r.had_faults OR (r.state = 'building' AND r.reached > 0)), false),
           coalesce(bool_or(r.is_folded AND (r.unicode >= w.unicode) IS NOT TRUE), false)
    FROM unnest(wanted) w JOIN set_registry r ON r.code = w.code;
END $$;
