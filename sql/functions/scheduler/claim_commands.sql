-- Claims up to `most` due commands of these types in these queues, which the table calls lanes. A
-- claim hides a command from other workers for a while. That only saves work: finish_command() is
-- what makes it take effect once.
--
-- A command whose last claim ended without a report may have killed its worker. So it is given alone,
-- and is parked after 20 such claims in a row. Or it may only have been slow, so each of those claims
-- lasts twice as long as the one before, up to `timeout_ms`.
--
-- A last row, without an id, tells how overdue the next command is: negative if it is not due yet,
-- and NULL if there is none. Outcomes that have expired are deleted on the way.
CREATE OR REPLACE FUNCTION claim_commands(
    library int, types json, queues int[], most int, ttl_ms bigint, timeout_ms bigint)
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
    FROM (SELECT id, claims, command FROM unnest(known) t, unnest(queues) q,
          LATERAL (SELECT id, claims, command, try_at FROM scheduled_command
                   WHERE state = 'waiting' AND (type, lane) = (t, q) AND try_at <= now()
                   ORDER BY try_at LIMIT most FOR UPDATE SKIP LOCKED) of_type
          ORDER BY try_at LIMIT most) due;

    -- Take about 2 MiB at most, and one with a lost claim only by itself.
    WHILE taken < cardinality(ids) AND bytes < 2 << 20
          AND (taken = 0 OR (claimed[1] = 0 AND claimed[taken + 1] = 0)) LOOP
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
    FROM unnest(known) t, unnest(queues) q,
    LATERAL (SELECT try_at FROM scheduled_command WHERE state = 'waiting' AND (type, lane) = (t, q)
             ORDER BY try_at LIMIT 1) of_type;
END $$;
