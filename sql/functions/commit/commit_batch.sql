-- Commits many commands in one transaction, each with its own result: locks, checks in a later
-- snapshot, then writes those that passed. Arrays with one prefix are the columns of one list, NULL
-- when it is empty. Commands and items are places in their lists, from 1.
--
-- The result is a run of triples (command, verdict, item). A command with none has committed; of
-- several, the lowest verdict counts.
--
--     verdict    item
--     1 stale    an aggregate  it is not at that version, or has another last event
--     2 stale    a look-up     its answer has changed
--     3 skipped  0             it follows a command that did not pass
--     4 busy     0             another transaction holds one of its locks; or see find_paused()
--     5 crowded  0             the batch was not let in; this comes once, for command 0. The item
--                              is 1 if all writers are shut out.
--     6 taken    a key         another aggregate holds it
--
-- Two more come for command 0 and are no verdicts: 7, see prepare_user_sql(); and 8, workers listen.
--
-- `attempt` is NULL in a transaction that the application owns. `statement_ms` is NULL unless the
-- caller will go on with users' statements in a transaction of its own. `whole_types` is NULL unless
-- one command is too large to lock each of its aggregates and keys.
--
-- Locks exclude nothing within one transaction, so the caller sends no command that overlaps an
-- earlier one unless it follows it. By follow_kind:
--
--     1 order  it is skipped unless its leader's verdict is final
--     2 build  it is skipped unless its leader commits; what it builds on has a NULL version
--     3 rival  it never commits: it is stale, or refused as its leader is, or else skipped
--
-- By key_change, a key of a constraint is 1 released or 2 claimed, and one of an index is 3 left or
-- 4 entered. Keys are dropped before any is added. So key_checked has a claim's hash only if
-- neither its command nor a leader releases it, and a command that drops what a leader adds undoes
-- that item.
--
-- Starting a statement costs more than running it for one command, so each is kept small, and none
-- is started in vain. Subscripts take constant time here, but would not in a cursor. The planner's
-- settings are explained in read_batch().
CREATE OR REPLACE FUNCTION commit_batch(
    library int, store uuid, attempt uuid, commands int, wait boolean, permits int, statement_ms int,
    known_codes int[], whole_types text[], metadata_text json[],
    lock_command int[], lock_key bigint[], lock_shared boolean[],
    follow_command int[], follow_leader int[], follow_kind int[],
    aggregate_command int[], aggregate_name text[], aggregate_key uuid[],
    aggregate_version bigint[], aggregate_head uuid[],
    look_command int[], look_answer bytea[],
    lookup_kind int[], lookup_code int[], lookup_hash uuid[], lookup_after uuid[], lookup_limit int[],
    key_aggregate int[], key_change int[], key_code int[], key_hash uuid[], key_checked uuid[],
    undo_command int[], undo_key int[],
    token_command int[], token_hash uuid[], token_request uuid[], token_keep_s bigint[],
    token_reply_type text[], token_reply json[],
    subject_command int[], subject_id uuid[], subject_key bytea[],
    event_aggregate int[], event_id uuid[], event_version bigint[], event_type text[],
    event_data json[], event_size int[], event_metadata int[], event_subjects text[],
    event_time text[], event_origin json[])
RETURNS int[]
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
    busy int[];
    paused int[];
    stale int[];
    changed int[];
    taken int[];
    suspect boolean;
    listened boolean;
    sharded boolean;
    findings int[];
    verdicts int[];  -- NULL for a command that passes
    stamp timestamptz;
    holds text;
    drawn bigint;
BEGIN
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE 'the transaction must be READ COMMITTED, to check in a snapshot later than its locks'
            USING ERRCODE = 'GE003';
    END IF;

    IF lock_key IS NOT NULL THEN
        IF attempt IS NULL THEN
            permits := count_locks(lock_key);
        END IF;
        IF NOT pg_try_advisory_xact_lock_shared('set_registry'::regclass::oid::int, 0) THEN
            RETURN '{0, 5, 1}';
        END IF;
        -- resolve_attempt() takes the first of these locks.
        IF NOT (pg_try_advisory_xact_lock(uuid_hash_extended(attempt, 0)) IS NOT FALSE
                AND CASE WHEN wait OR permits > 0 THEN admit_batch(wait, permits, lock_key, lock_shared)
                         ELSE true END) THEN
            RETURN '{0, 5, 0}';
        END IF;
        IF whole_types IS NOT NULL THEN
            PERFORM lock_types(whole_types);
        END IF;
        paused := find_paused(lock_command, aggregate_command, aggregate_name,
                              look_command, lookup_kind, lookup_code);
        busy := ARRAY(
            SELECT lock_command[i] FROM generate_series(1, cardinality(lock_key)) i
            WHERE NOT CASE WHEN lock_shared[i] THEN pg_try_advisory_xact_lock_shared(lock_key[i])
                           ELSE pg_try_advisory_xact_lock(lock_key[i]) END);
    END IF;

    -- One snapshot for all reads, so that a command which only reads needs no locks.
    SELECT id <> store OR library < oldest_library OR known_codes IS NULL
               OR EXISTS (SELECT FROM abandoned_attempt WHERE id = attempt)
               OR EXISTS (SELECT FROM set_registry
                          WHERE CASE WHEN code = ANY (known_codes) THEN state <> 'enforced'
                                     ELSE state IN ('enforced', 'stale') END
                            AND aggregate_type = ANY (aggregate_name)),
           f.aggregates, f.looks, listened_until > now(), distributed
    INTO STRICT suspect, stale, changed, listened, sharded
    FROM gesta_store,
         find_outdated(store, aggregate_name, aggregate_key, aggregate_version, aggregate_head,
                       look_command <@ lock_command, look_answer, lookup_kind, lookup_code, lookup_hash,
                       lookup_after, lookup_limit) f;
    IF suspect THEN
        PERFORM check_library(library);
        PERFORM check_writer(store, attempt, known_codes, aggregate_name, event_aggregate, event_type);
    END IF;
    IF key_checked IS NOT NULL THEN
        taken := ARRAY(SELECT unnest(array_positions(key_checked, hash))
                       FROM set_constraint WHERE hash = ANY (key_checked));
    END IF;
    IF cardinality(array_positions(key_change, 2)) > coalesce(cardinality(array_remove(key_checked, NULL)), 0)
    THEN
        taken := taken || find_contested(aggregate_command, key_aggregate, key_change, key_hash, key_checked);
    END IF;

    IF busy <> '{}' OR stale <> '{}' OR changed <> '{}' OR taken <> '{}' OR 3 = ANY (follow_kind)
       OR paused IS NOT NULL THEN
        verdicts := array_fill(NULL::int, ARRAY[commands]);
        findings := paused || ARRAY(
            SELECT unnest(ARRAY[aggregate_command[i], 1, i]) FROM unnest(stale) i UNION ALL
            SELECT unnest(ARRAY[look_command[i], 2, i]) FROM unnest(changed) i UNION ALL
            SELECT unnest(ARRAY[c, 4, 0]) FROM unnest(busy) c UNION ALL
            SELECT unnest(ARRAY[aggregate_command[key_aggregate[i]], 6, i]) FROM unnest(taken) i);
        FOR i IN 1 .. cardinality(findings) BY 3 LOOP
            verdicts[findings[i]] := least(verdicts[findings[i]], findings[i + 1]);
        END LOOP;
        FOR i IN 1 .. coalesce(cardinality(follow_command), 0) LOOP
            CONTINUE WHEN CASE follow_kind[i]
                WHEN 1 THEN coalesce(verdicts[follow_leader[i]], 6) = 6
                WHEN 2 THEN verdicts[follow_leader[i]] IS NULL
                ELSE verdicts[follow_leader[i]] = 6 AND verdicts[follow_command[i]] IS NOT NULL END;
            verdicts[follow_command[i]] := least(verdicts[follow_command[i]], 3);
            findings := array_append(findings, follow_command[i]);
            findings := array_append(findings, 3);
            findings := array_append(findings, 0);
        END LOOP;
    END IF;
    IF lock_key IS NULL OR (verdicts IS NOT NULL AND array_position(verdicts, NULL) IS NULL) THEN
        RETURN findings;
    END IF;

    IF current_setting('synchronous_commit') = 'off' OR current_setting('client_min_messages') = 'error' THEN
        PERFORM be_durable(false);
    END IF;
    IF sharded THEN  -- users' statements may write anywhere
        PERFORM write_shards(CASE WHEN attempt IS NOT NULL AND statement_ms IS NULL
                                  THEN '{}' || aggregate_key || key_hash END);
    END IF;
    IF listened THEN
        findings := findings || '{0, 8, 0}'::int[];
    END IF;
    IF statement_ms IS NOT NULL THEN
        IF prepare_user_sql(statement_ms, commands > 1) THEN
            findings := findings || '{0, 7, 0}'::int[];
        END IF;
    END IF;
    IF token_hash IS NOT NULL THEN
        IF boolsend(false) = ANY (look_answer) THEN
            DELETE FROM token WHERE expires_at <= clock_timestamp() AND hash = ANY (ARRAY(
                SELECT token_hash[i] FROM generate_series(1, cardinality(token_hash)) i
                WHERE verdicts[token_command[i]] IS NULL));
        END IF;
        INSERT INTO token (expires_at, hash, request, attempt, reply_type, reply)
        SELECT statement_timestamp() + token_keep_s[i] * interval '1 s', token_hash[i],
               token_request[i], attempt, token_reply_type[i], token_reply[i]
        FROM generate_series(1, cardinality(token_hash)) i
        WHERE verdicts[token_command[i]] IS NULL;
    END IF;
    IF subject_id IS NOT NULL THEN
        INSERT INTO subject (id, key)
        SELECT subject_id[i], subject_key[i] FROM generate_series(1, cardinality(subject_id)) i
        WHERE verdicts[subject_command[i]] IS NULL;
    END IF;
    IF event_id IS NULL THEN
        RETURN findings;
    END IF;

    IF key_change && '{1, 3}' THEN
        FOR i IN 1 .. coalesce(cardinality(undo_command), 0) LOOP
            CONTINUE WHEN verdicts[undo_command[i]] IS NOT NULL;
            key_change[undo_key[i]] := 0;
        END LOOP;
        PERFORM drop_keys(array_agg(key_hash[i]) FILTER (WHERE key_change[i] = 1),
                          array_agg(key_hash[i]) FILTER (WHERE key_change[i] = 3),
                          array_agg(aggregate_key[key_aggregate[i]]) FILTER (WHERE key_change[i] = 3),
                          array_agg(key_code[i]) FILTER (WHERE key_change[i] = 3),
                          array_agg(aggregate_key[key_aggregate[i]]) FILTER (WHERE key_change[i] = 1),
                          array_agg(key_code[i]) FILTER (WHERE key_change[i] = 1))
        FROM generate_series(1, cardinality(key_hash)) i
        WHERE verdicts[aggregate_command[key_aggregate[i]]] IS NULL;
    END IF;
    IF 2 = ANY (key_change) THEN
        INSERT INTO set_constraint (hash, aggregate_id, code)
        SELECT key_hash[i], aggregate_key[key_aggregate[i]], key_code[i]
        FROM generate_series(1, cardinality(key_hash)) i
        WHERE key_change[i] = 2 AND verdicts[aggregate_command[key_aggregate[i]]] IS NULL;
    END IF;
    IF 4 = ANY (key_change) THEN
        INSERT INTO set_secondary_index (hash, aggregate_id, code)
        SELECT key_hash[i], aggregate_key[key_aggregate[i]], key_code[i]
        FROM generate_series(1, cardinality(key_hash)) i
        WHERE key_change[i] = 4 AND verdicts[aggregate_command[key_aggregate[i]]] IS NULL;
    END IF;

    -- The lock tells horizon() that positions above this one may be drawn and not yet committed.
    -- One does for a whole transaction.
    IF attempt IS NULL THEN
        holds := 'gesta.holds_' || 'event_position'::regclass::oid;
        stamp := CASE WHEN current_setting(holds, true) = 'on' THEN clock_timestamp() END;
        PERFORM set_config(holds, 'on', true);
    END IF;
    IF stamp IS NULL THEN
        SELECT clock_timestamp(), last_value INTO stamp, drawn FROM event_position
        WHERE pg_advisory_xact_lock_shared(tableoid::int, last_value::bit(32)::int) IS NOT NULL;
        IF drawn = 0 THEN
            PERFORM check_positions();
        END IF;
    END IF;
    INSERT INTO event (position, version, recorded_at, id, aggregate_id, size, aggregate_type,
                       type, data, metadata, origin, subjects)
    SELECT nextval('event_position'), version, coalesce(time::timestamptz, stamp), id,
           aggregate_key[a], size, aggregate_name[a], type, data, metadata_text[m], origin,
           subjects::uuid[]
    -- Not by subscripts: Citus plans with the values, and one of a constant takes linear time.
    FROM (SELECT unnest(event_aggregate) AS a, unnest(event_version) AS version, unnest(event_id) AS id,
                 unnest(event_size) AS size, unnest(event_type) AS type, unnest(event_data) AS data,
                 unnest(event_metadata) AS m, unnest(event_subjects) AS subjects,
                 unnest(event_time) AS time, unnest(event_origin) AS origin) e
    WHERE verdicts[aggregate_command[a]] IS NULL;
    RETURN findings;
END $$;
