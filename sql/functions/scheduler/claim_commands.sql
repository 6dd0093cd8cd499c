-- Gives up to `most` due commands of these types in these lanes, and hides them
-- from other workers for a while. That only saves work: finish_command() is what makes each happen
-- once. A last row, without an id, tells how overdue the next one is: negative if it is not
-- due yet, and NULL if there is none.
--
-- A command whose last claim got no report may have killed its worker. It comes alone, and is parked
-- if that goes on. Or it may only be waiting, for up to `timeout_ms`, so each claim lasts longer.
CREATE OR REPLACE FUNCTION claim_commands(
    library int, types json, lanes int[], most int, ttl_ms bigint, timeout_ms bigint)
RETURNS TABLE (id uuid, type text, command json, metadata json, attempts int, claims int,
               overdue_ms bigint)
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET enable_sort = off
SET jit = off
SET lock_timeout = '100ms'
AS $$
#variable_conflict use_column
DECLARE
    known text[] := ARRAY(SELECT json_array_elements_text(types));
    ids uuid[];
    claimed int[];
    sizes int[];
    bytes bigint := 0;
    taken int := 0;
BEGIN
    PERFORM check_library(library);
    PERFORM set_config('synchronous_commit', 'off', true);
    SELECT array_agg(id), array_agg(claims), array_agg(octet_length(command::text))
    INTO ids, claimed, sizes
    FROM (SELECT id, claims, command FROM unnest(known) t, unnest(lanes) k,
          LATERAL (SELECT id, claims, command, try_at FROM scheduled_command
                   WHERE state = 'waiting' AND (type, lane) = (t, k) AND try_at <= now()
                   ORDER BY try_at LIMIT most FOR UPDATE SKIP LOCKED) of_type
          ORDER BY try_at LIMIT most) due;
    WHILE taken < cardinality(ids) AND bytes < 2 << 20
          AND (taken = 0 OR claimed[1] + claimed[taken + 1] = 0) LOOP
        taken := taken + 1;
        bytes := bytes + sizes[taken];
    END LOOP;
    IF claimed[1] >= 20 THEN
        UPDATE scheduled_command
        SET state = 'parked', message = 'workers kept dying or hanging while they ran it'
        WHERE id = ids[1];
    ELSIF taken > 0 THEN
        RETURN QUERY
        UPDATE scheduled_command
        SET try_at = now() + greatest(ttl_ms, least(ttl_ms << claims, timeout_ms)) * interval '1 ms',
            claims = claims + 1
        WHERE id = ANY (ids[:taken])
        RETURNING id, type, command, metadata, attempts, claims,
                  (1000 * extract(epoch FROM now() - due_at))::bigint;
    END IF;

    DELETE FROM scheduled_command WHERE id = ANY (ARRAY(
        SELECT id FROM scheduled_command WHERE state = 'done' AND try_at <= now()
        ORDER BY try_at LIMIT 2 * most FOR UPDATE SKIP LOCKED));
    RETURN QUERY
    SELECT NULL::uuid, NULL::text, NULL::json, NULL::json, 0, 0,
           max(greatest(-1e9, least(floor(1000 * extract(epoch FROM clock_timestamp() - try_at)), 1e9)))::bigint
    FROM unnest(known) t, unnest(lanes) k,
    LATERAL (SELECT try_at FROM scheduled_command WHERE state = 'waiting' AND (type, lane) = (t, k)
             ORDER BY try_at LIMIT 1) of_type;
END $$;
