-- Commits many commands in one transaction, each with its own result: locks, checks in a later
-- snapshot, then writes those that passed. Arrays with one prefix are the columns of one list, NULL
-- when it is empty. Commands count from 1, and one with no row in the result has committed.
--
--     verdict     item
--     1 outdated  -             the writer does not know of the registry's row in `detail`
--     2 stale     an aggregate  it is not at that version, or has another last event
--     3 stale     a look-up     its answer has changed
--     4 skipped   -             it follows a command that did not pass
--     5 busy      -             another transaction holds one of its locks
--     6 crowded   -             the batch was not let in, and nothing was checked
--     7 taken     a claim       another aggregate holds the key
--
-- The lowest verdict of a command counts. Locks exclude nothing within one transaction, so the
-- caller sends no command that overlaps an earlier one unless it follows it. By follow_kind:
--
--     1 order  it is skipped unless its leader's verdict is final
--     2 build  it is skipped unless its leader commits
--     3 rival  it claims a key that its leader claims, and is skipped unless both are refused
--
-- Keys are dropped before any is added. So checked_hash has NULL for a claim of a key that its
-- command or a leader releases, and a command that drops what a leader adds undoes that item.
--
-- The planner's settings are explained in read_batch().
CREATE OR REPLACE FUNCTION commit_batch(
    store uuid, attempt uuid, commands int, wait boolean, permits int, known_codes int[],
    lock_command int[], lock_key bigint[], lock_shared boolean[],
    follow_command int[], follow_leader int[], follow_kind int[],
    read_command int[], read_type text[], read_id uuid[], read_version bigint[], read_head uuid[],
    look_command int[], look_answer bytea[],
    look_kind int[], look_code int[], look_hash uuid[], look_after uuid[], look_limit int[],
    release_command int[], release_hash uuid[], release_id uuid[], release_code int[],
    claim_command int[], claim_hash uuid[], claim_id uuid[], claim_code int[],
    leave_command int[], leave_hash uuid[], leave_id uuid[], leave_code int[],
    enter_command int[], enter_hash uuid[], enter_id uuid[], enter_code int[],
    checked_hash uuid[], undo_command int[], undo_is_claim boolean[], undo_item int[],
    event_command int[], event_id uuid[], event_aggregate_type text[], event_aggregate_id uuid[],
    event_version bigint[], event_type text[], event_data json[], event_metadata json[],
    event_size int[])
RETURNS TABLE (command int, verdict int, item int, detail text)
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
    passed CONSTANT int := 8;
    verdicts int[] := array_fill(passed, ARRAY[commands]);
    busy int[];
    stamp timestamptz;
BEGIN
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE 'commit_batch() needs READ COMMITTED, to check in a snapshot later than its locks';
    END IF;

    IF lock_key IS NOT NULL THEN
        -- resolve_attempt() takes the first of these locks, and register_sets() the second.
        IF pg_try_advisory_xact_lock(uuid_hash_extended(attempt, 0))
           AND pg_try_advisory_xact_lock_shared('set_registry'::regclass::oid::int, 0) THEN
            busy := lock_batch(wait, permits, lock_command, lock_key, lock_shared);
        END IF;
        IF busy IS NULL THEN
            RETURN QUERY SELECT generate_series(1, commands), 6, 0, NULL::text;
            RETURN;
        END IF;
        FOREACH command IN ARRAY busy LOOP
            verdict := 5;
            verdicts[command] := verdict;
            RETURN NEXT;
        END LOOP;
    END IF;

    FOR command, verdict, item, detail IN
        SELECT 0, 0, 0, 'the schema holds another store than the one that was opened; open it again'
        FROM gesta_store s WHERE s.id <> store
        UNION ALL
        SELECT 0, 0, 0, 'the attempt was abandoned by its sender'
        FROM abandoned_attempt a WHERE a.id = attempt
        UNION ALL
        SELECT event_command[r.event], 1, 0, r.kind || ' "' || r.name || '"'
        FROM (SELECT r.kind, r.name,
                     unnest(array_positions(event_aggregate_type, r.aggregate_type)) AS event
              FROM set_registry r
              WHERE (r.state = 'enforced') <> (r.code = ANY (known_codes))) r
        WHERE r.kind <> 'handler' OR r.name = event_type[r.event]
        UNION ALL
        SELECT r.command, 2, r.item, NULL
        FROM (SELECT generate_series(1, cardinality(read_id)) AS item,
                     unnest(read_command) AS command, unnest(read_type) AS type,
                     unnest(read_id) AS id, unnest(read_version) AS version,
                     unnest(read_head) AS head) r
        WHERE coalesce((SELECT e.version <> r.version OR e.id <> coalesce(r.head, e.id)
                        FROM event e WHERE e.aggregate_id = r.id AND e.aggregate_type = r.type
                        ORDER BY e.version DESC LIMIT 1), r.version <> 0)
        UNION ALL
        SELECT look_command[l.item], 3, l.item, NULL
        FROM look(store, look_kind, look_code, look_hash, look_after, look_limit) l
        WHERE look_kind IS NOT NULL AND l.answer IS DISTINCT FROM look_answer[l.item]
        UNION ALL
        SELECT claim_command[c.item], 7, c.item, NULL
        FROM (SELECT unnest(array_positions(checked_hash, c.hash)) AS item
              FROM set_constraint c WHERE c.hash = ANY (checked_hash)) c
    LOOP
        IF command = 0 THEN
            RAISE '%', detail USING ERRCODE = 'GE001';
        END IF;
        CONTINUE WHEN verdicts[command] = 1;
        verdicts[command] := least(verdicts[command], verdict);
        RETURN NEXT;
    END LOOP;

    IF passed <> ANY (verdicts) OR 3 = ANY (follow_kind) THEN
        verdict := 4;
        FOR i IN 1 .. coalesce(cardinality(follow_command), 0) LOOP
            CONTINUE WHEN CASE follow_kind[i]
                WHEN 1 THEN verdicts[follow_leader[i]] IN (1, 7, passed)
                WHEN 2 THEN verdicts[follow_leader[i]] = passed
                ELSE verdicts[follow_leader[i]] = 7 AND verdicts[follow_command[i]] <> passed END;
            command := follow_command[i];
            verdicts[command] := least(verdicts[command], verdict);
            RETURN NEXT;
        END LOOP;
    END IF;
    IF event_id IS NULL OR passed <> ALL (verdicts) THEN
        RETURN;
    END IF;

    FOR i IN 1 .. coalesce(cardinality(undo_command), 0) LOOP
        IF verdicts[undo_command[i]] = passed AND undo_is_claim[i] THEN
            claim_command[undo_item[i]] := 0;
        ELSIF verdicts[undo_command[i]] = passed THEN
            enter_command[undo_item[i]] := 0;
        END IF;
    END LOOP;
    IF release_hash IS NOT NULL THEN
        DELETE FROM set_constraint
        WHERE hash = ANY (ARRAY(
            SELECT k.hash
            FROM (SELECT unnest(release_command) AS command, unnest(release_hash) AS hash) k
            WHERE verdicts[k.command] = passed));
    END IF;
    IF claim_hash IS NOT NULL THEN
        INSERT INTO set_constraint (hash, aggregate_id, code)
        SELECT k.hash, k.id, k.code
        FROM (SELECT unnest(claim_command) AS command, unnest(claim_hash) AS hash,
                     unnest(claim_id) AS id, unnest(claim_code) AS code) k
        WHERE verdicts[k.command] = passed;
    END IF;
    IF leave_hash IS NOT NULL THEN
        DELETE FROM set_secondary_index
        WHERE ctid = ANY (ARRAY(
            SELECT (SELECT i.ctid FROM set_secondary_index i
                    WHERE i.hash = k.hash AND i.aggregate_id = k.id AND i.code = k.code)
            FROM (SELECT unnest(leave_command) AS command, unnest(leave_hash) AS hash,
                         unnest(leave_id) AS id, unnest(leave_code) AS code) k
            WHERE verdicts[k.command] = passed));
    END IF;
    IF enter_hash IS NOT NULL THEN
        INSERT INTO set_secondary_index (hash, aggregate_id, code)
        SELECT k.hash, k.id, k.code
        FROM (SELECT unnest(enter_command) AS command, unnest(enter_hash) AS hash,
                     unnest(enter_id) AS id, unnest(enter_code) AS code) k
        WHERE verdicts[k.command] = passed;
    END IF;

    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    -- Tells horizon() that positions above this one may be drawn and not yet committed.
    PERFORM pg_advisory_xact_lock_shared(tableoid::int, last_value::bit(32)::int)
    FROM event_position;
    stamp := clock_timestamp();
    INSERT INTO event (position, version, recorded_at, id, aggregate_id, size, aggregate_type,
                       type, data, metadata)
    SELECT nextval('event_position'), e.version, stamp, e.id, e.aggregate_id, e.size,
           e.aggregate_type, e.type, e.data, e.metadata
    FROM (SELECT unnest(event_command) AS command, unnest(event_id) AS id,
                 unnest(event_aggregate_type) AS aggregate_type,
                 unnest(event_aggregate_id) AS aggregate_id, unnest(event_version) AS version,
                 unnest(event_type) AS type, unnest(event_data) AS data,
                 unnest(event_metadata) AS metadata, unnest(event_size) AS size) e
    WHERE verdicts[e.command] = passed;
END $$;
