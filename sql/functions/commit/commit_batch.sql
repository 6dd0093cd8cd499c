-- Commits a batch of commands in one transaction, and gives each a verdict of its own. The steps are
--
--     1. lock    try each command's advisory locks, without waiting
--     2. check   in a snapshot later than the locks, that what each command read still holds
--     3. judge   give each command that has a fault its verdict, and skip those that follow it
--     4. write   the tokens, keys and events of the commands that are left
--
-- ARGUMENTS. lib/ops/commit_arguments.c makes them. Arrays with one prefix are the columns of one
-- list, and are NULL when it is empty. Lists refer to commands and to each other by place, from 1:
-- event i belongs to aggregate event_aggregate[i], and that to command aggregate_command[...].
--
--     attempt       the id under which resolve_attempt() can ask about this call; NULL in a
--                   transaction that the application owns
--     wait, permits see admit_batch()
--     statement_ms  NULL unless users' statements will follow, in a transaction of the library's
--     known_codes   see check_writer()
--     whole_types   NULL unless one command is too large to lock each of its aggregates and keys
--     lock_*        a command that only reads needs none
--     aggregate_*   the version and the last event that each aggregate must have
--     lookup_*      look-ups, and the answers that they must still have
--     key_*         keys of constraints that are released or claimed, and entries of indexes that
--                   are left or entered
--
-- COMMANDS THAT OVERLAP. Locks exclude nothing within one transaction, and all commands are checked
-- before any is written. So the caller lists, in follow_*, how a command depends on an earlier one,
-- its leader (lib/ops/batcher.c has the rules). By follow_kind, the follower is
--
--     order  skipped unless its leader commits or is refused for a taken key
--     build  skipped unless its leader commits. An aggregate that it builds on has a NULL version.
--     rival  never committed: it is stale, or refused as its leader is, or else skipped
--
-- All keys are dropped before any is added. So key_checked has the hash of a claim only if the batch
-- has not released that key by then. And where a command drops a key that a leader adds, undo_* names
-- that item, which is then not added.
--
-- RESULT. A flat array of triples (command, finding, item); command 0 stands for the whole batch. A
-- command without a finding has been written, and commits unless a statement that follows this call
-- fails. Of several findings, the lowest is its verdict.
--
--     finding             item          meaning
--     1 stale aggregate   an aggregate  it is at another version, or has another last event
--     2 stale look-up     a look-up     its answer has changed
--     3 skipped           0             it follows a command that did not pass
--     4 busy              0             another transaction holds one of its locks
--                         not 0         a deploy has paused it: see find_paused()
--     5 crowded           0             the server has no room for the batch's locks
--                         1             all writers are paused
--     6 taken             a key         another aggregate holds it
--     7 deferred          0             no verdict: see prepare_user_sql()
--     8 listened          0             no verdict: workers want a notification
--
-- For example {2, 6, 3,  4, 3, 0} says that command 2 claims key 3, which is taken; that command 4 was
-- skipped; and that the others have been written.
--
-- SPEED. Starting a statement costs more than running it for one command, so each is kept small, and
-- an IF guards each that may have nothing to do. Subscripts take constant time here, but would not in
-- a cursor. The planner's settings are explained in read_batch().
CREATE OR REPLACE FUNCTION commit_batch(
    library int, store uuid, attempt uuid, commands int, wait boolean, permits int, statement_ms int,
    known_codes int[], whole_types text[], metadata_text json[],
    lock_command int[], lock_key bigint[], lock_shared boolean[],
    follow_command int[], follow_leader int[], follow_kind int[],
    aggregate_command int[], aggregate_name text[], aggregate_key uuid[],
    aggregate_version bigint[], aggregate_head uuid[],
    lookup_command int[], lookup_answer bytea[],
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
    busy int[];              -- places of commands
    paused int[];            -- findings
    stale_aggregates int[];  -- places in their lists, as are the next two
    stale_lookups int[];
    taken int[];
    needs_writer_check boolean;
    listened boolean;
    sharded boolean;
    findings int[];
    verdicts int[];          -- by command; NULL for one that passes, and as a whole if all do
    horizon_setting text;
    stamp timestamptz;
    last_position bigint;
BEGIN
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE 'the transaction must be READ COMMITTED, to check in a snapshot later than its locks'
            USING ERRCODE = 'GE003';
    END IF;

    -- Step 1: lock. A batch without locks only reads.
    IF lock_key IS NOT NULL THEN
        IF attempt IS NULL THEN
            permits := count_locks(lock_key);
        END IF;
        -- All writers share this lock. An upgrade, for one, takes it to pause them.
        IF NOT pg_try_advisory_xact_lock_shared('set_registry'::regclass::oid::int, 0) THEN
            RETURN ARRAY[0, 5 /* FOUND_CROWDED */, 1];
        END IF;
        -- The attempt's lock makes resolve_attempt() wait for this transaction.
        IF NOT (pg_try_advisory_xact_lock(uuid_hash_extended(attempt, 0)) IS NOT FALSE
                AND CASE WHEN wait OR permits > 0 THEN admit_batch(wait, permits, lock_key, lock_shared)
                         ELSE true END) THEN
            RETURN ARRAY[0, 5 /* FOUND_CROWDED */, 0];
        END IF;
        IF whole_types IS NOT NULL THEN
            PERFORM lock_types(whole_types);
        END IF;
        paused := find_paused(lock_command, aggregate_command, aggregate_name,
                              lookup_command, lookup_kind, lookup_code);
        busy := ARRAY(
            SELECT lock_command[i] FROM generate_series(1, cardinality(lock_key)) i
            WHERE NOT CASE WHEN lock_shared[i] THEN pg_try_advisory_xact_lock_shared(lock_key[i])
                           ELSE pg_try_advisory_xact_lock(lock_key[i]) END);
    END IF;

    -- Step 2: check. One statement, and so one snapshot, covers all reads; that is why a command which
    -- only reads needs no locks. Its first column is a quick test of whether this program may write at
    -- all. If there is doubt, check_library() and check_writer() decide, and raise the reason.
    SELECT id <> store OR library < oldest_library OR known_codes IS NULL
               OR EXISTS (SELECT FROM abandoned_attempt WHERE id = attempt)
               OR EXISTS (SELECT FROM set_registry
                          WHERE CASE WHEN code = ANY (known_codes) THEN state <> 'enforced'
                                     ELSE state IN ('enforced', 'stale') END
                            AND aggregate_type = ANY (aggregate_name)),
           f.aggregates, f.lookups, listened_until > now(), distributed
    INTO STRICT needs_writer_check, stale_aggregates, stale_lookups, listened, sharded
    FROM gesta_store,
         find_outdated(store, aggregate_name, aggregate_key, aggregate_version, aggregate_head,
                       lookup_command <@ lock_command, lookup_answer, lookup_kind, lookup_code,
                       lookup_hash, lookup_after, lookup_limit) f;
    IF needs_writer_check THEN
        PERFORM check_library(library);
        PERFORM check_writer(store, attempt, known_codes, aggregate_name, event_aggregate, event_type);
    END IF;

    -- Claims of keys that are held. The second IF is for claims that key_checked leaves out.
    IF key_checked IS NOT NULL THEN
        taken := ARRAY(SELECT unnest(array_positions(key_checked, hash))
                       FROM set_constraint WHERE hash = ANY (key_checked));
    END IF;
    IF cardinality(array_positions(key_change, 2 /* KEY_CLAIM */))
       > coalesce(cardinality(array_remove(key_checked, NULL)), 0) THEN
        taken := taken || find_contested(aggregate_command, key_aggregate, key_change, key_hash, key_checked);
    END IF;

    -- Step 3: judge. Most batches have no finding, and skip this.
    IF busy <> '{}' OR stale_aggregates <> '{}' OR stale_lookups <> '{}' OR taken <> '{}'
       OR 3 /* FOLLOW_RIVAL */ = ANY (follow_kind) OR paused IS NOT NULL THEN
        findings := paused || ARRAY(
            SELECT unnest(ARRAY[aggregate_command[i], 1 /* FOUND_STALE_AGGREGATE */, i])
            FROM unnest(stale_aggregates) i
            UNION ALL
            SELECT unnest(ARRAY[lookup_command[i], 2 /* FOUND_STALE_LOOKUP */, i])
            FROM unnest(stale_lookups) i
            UNION ALL
            SELECT unnest(ARRAY[c, 4 /* FOUND_BUSY */, 0]) FROM unnest(busy) c
            UNION ALL
            SELECT unnest(ARRAY[aggregate_command[key_aggregate[i]], 6 /* FOUND_TAKEN */, i])
            FROM unnest(taken) i);

        verdicts := array_fill(NULL::int, ARRAY[commands]);
        FOR i IN 1 .. cardinality(findings) BY 3 LOOP
            verdicts[findings[i]] := least(verdicts[findings[i]], findings[i + 1]);
        END LOOP;

        -- The list is in the order of the followers, so a leader's verdict is settled before it is used.
        FOR i IN 1 .. coalesce(cardinality(follow_command), 0) LOOP
            CONTINUE WHEN CASE follow_kind[i]  -- when the follower is not skipped
                WHEN 1 /* FOLLOW_ORDER */ THEN
                    verdicts[follow_leader[i]] IS NULL OR verdicts[follow_leader[i]] = 6 /* FOUND_TAKEN */
                WHEN 2 /* FOLLOW_BUILD */ THEN
                    verdicts[follow_leader[i]] IS NULL
                WHEN 3 /* FOLLOW_RIVAL */ THEN
                    verdicts[follow_leader[i]] = 6 /* FOUND_TAKEN */
                    AND verdicts[follow_command[i]] IS NOT NULL END;
            verdicts[follow_command[i]] := least(verdicts[follow_command[i]], 3 /* FOUND_SKIPPED */);
            findings := array_append(findings, follow_command[i]);  -- joining two arrays would copy them
            findings := array_append(findings, 3 /* FOUND_SKIPPED */);
            findings := array_append(findings, 0);
        END LOOP;
    END IF;
    -- Nothing is to be written if all only read, or if none has passed.
    IF lock_key IS NULL OR (verdicts IS NOT NULL AND array_position(verdicts, NULL) IS NULL) THEN
        RETURN findings;
    END IF;

    -- Step 4: write. Each statement takes the items whose command has no verdict.
    IF current_setting('synchronous_commit') = 'off' OR current_setting('client_min_messages') = 'error' THEN
        PERFORM be_durable(false);
    END IF;
    IF sharded THEN  -- users' statements may write anywhere
        PERFORM write_shards(CASE WHEN attempt IS NOT NULL AND statement_ms IS NULL
                                  THEN '{}' || aggregate_key || key_hash END);
    END IF;
    IF listened THEN
        findings := findings || ARRAY[0, 8 /* FOUND_LISTENED */, 0];
    END IF;
    IF statement_ms IS NOT NULL THEN
        IF prepare_user_sql(statement_ms, commands > 1) THEN
            findings := findings || ARRAY[0, 7 /* FOUND_DEFERRED */, 0];
        END IF;
    END IF;

    IF token_hash IS NOT NULL THEN
        -- This answer of lookup() means an expired token, whose row must make way.
        IF boolsend(false) = ANY (lookup_answer) THEN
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
    IF event_id IS NULL THEN  -- keys change only with events
        RETURN findings;
    END IF;

    IF key_change && ARRAY[1 /* KEY_RELEASE */, 3 /* KEY_LEAVE */] THEN
        FOR i IN 1 .. coalesce(cardinality(undo_command), 0) LOOP
            CONTINUE WHEN verdicts[undo_command[i]] IS NOT NULL;
            key_change[undo_key[i]] := 0;  -- no change
        END LOOP;
        PERFORM drop_keys(
            released       => array_agg(key_hash[i]) FILTER (WHERE key_change[i] = 1 /* KEY_RELEASE */),
            released_codes => array_agg(key_code[i]) FILTER (WHERE key_change[i] = 1 /* KEY_RELEASE */),
            released_ids   => array_agg(aggregate_key[key_aggregate[i]])
                                  FILTER (WHERE key_change[i] = 1 /* KEY_RELEASE */),
            hashes         => array_agg(key_hash[i]) FILTER (WHERE key_change[i] = 3 /* KEY_LEAVE */),
            codes          => array_agg(key_code[i]) FILTER (WHERE key_change[i] = 3 /* KEY_LEAVE */),
            ids            => array_agg(aggregate_key[key_aggregate[i]])
                                  FILTER (WHERE key_change[i] = 3 /* KEY_LEAVE */))
        FROM generate_series(1, cardinality(key_hash)) i
        WHERE verdicts[aggregate_command[key_aggregate[i]]] IS NULL;
    END IF;
    IF 2 /* KEY_CLAIM */ = ANY (key_change) THEN
        INSERT INTO set_constraint (hash, aggregate_id, code)
        SELECT key_hash[i], aggregate_key[key_aggregate[i]], key_code[i]
        FROM generate_series(1, cardinality(key_hash)) i
        WHERE key_change[i] = 2 /* KEY_CLAIM */
          AND verdicts[aggregate_command[key_aggregate[i]]] IS NULL;
    END IF;
    IF 4 /* KEY_ENTER */ = ANY (key_change) THEN
        INSERT INTO set_secondary_index (hash, aggregate_id, code)
        SELECT key_hash[i], aggregate_key[key_aggregate[i]], key_code[i]
        FROM generate_series(1, cardinality(key_hash)) i
        WHERE key_change[i] = 4 /* KEY_ENTER */
          AND verdicts[aggregate_command[key_aggregate[i]]] IS NULL;
    END IF;

    -- Before positions are drawn, a lock that is named after the last one tells horizon() that higher
    -- ones may be uncommitted, so that no reader of the log passes them. One such lock does for a whole
    -- transaction: in the application's, a setting records that it is held. So `stamp` is still NULL
    -- below if the lock has yet to be taken.
    IF attempt IS NULL THEN
        horizon_setting := 'gesta.holds_' || 'event_position'::regclass::oid;
        stamp := CASE WHEN current_setting(horizon_setting, true) = 'on' THEN clock_timestamp() END;
        PERFORM set_config(horizon_setting, 'on', true);
    END IF;
    IF stamp IS NULL THEN
        SELECT clock_timestamp(), last_value INTO stamp, last_position FROM event_position
        WHERE pg_advisory_xact_lock_shared(tableoid::int, last_value::bit(32)::int) IS NOT NULL;
        IF last_position = 0 THEN
            PERFORM check_positions();
        END IF;
    END IF;
    INSERT INTO event (position, version, recorded_at, id, aggregate_id, size, aggregate_type,
                       type, data, metadata, origin, subjects)
    SELECT nextval('event_position'), version, coalesce(time::timestamptz, stamp), id,
           aggregate_key[a], size, aggregate_name[a], type, data, metadata_text[m], origin,
           subjects::uuid[]
    -- By unnest(), not by subscripts: Citus plans with the arrays as constants, and a subscript of a
    -- constant takes linear time.
    FROM (SELECT unnest(event_aggregate) AS a, unnest(event_version) AS version, unnest(event_id) AS id,
                 unnest(event_size) AS size, unnest(event_type) AS type, unnest(event_data) AS data,
                 unnest(event_metadata) AS m, unnest(event_subjects) AS subjects,
                 unnest(event_time) AS time, unnest(event_origin) AS origin) e
    WHERE verdicts[aggregate_command[a]] IS NULL;
    RETURN findings;
END $$;
