-- Stores events that come from elsewhere, in order, and passes over those that are there already;
-- so it may be called again. Lists are as in commit_batch(). No id comes twice, and a NULL version
-- is the aggregate's next. Nor does a subject, whose event is the first to have it. Locks are sorted.
--
-- Without `seeks_ids` it is faster, but an id that was imported before may raise a unique violation.
--
-- It stops at an event that does not fit: `passed` counts those before it, and `cause` says why.
CREATE OR REPLACE FUNCTION import_batch(
    library int, store uuid, seeks_ids boolean, erasures_lock bigint,
    lock_key bigint[], aggregate_name text[], aggregate_key uuid[],
    subject_event int[], subject_id uuid[], subject_key bytea[],
    event_aggregate int[], event_id uuid[], event_version bigint[], event_time timestamptz[],
    event_type text[], event_data json[], event_metadata json[], event_origin json[],
    event_size int[], event_subjects text[], OUT stored int, OUT passed int, OUT cause text)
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
    forgotten CONSTANT bytea := decode(repeat('00', 72), 'hex');
    counts CONSTANT boolean := (0 < ALL (event_version)) IS NULL;
    heads bigint[];
    natives bigint[];
    matches bigint[];
    fresh int[] := '{}';
    erasers int[];
    owner int;
BEGIN
    PERFORM check_library(library);
    PERFORM refuse_shards('take an import', 'import into a store before it is distributed');
    PERFORM admit_batch(true, (cardinality(lock_key) + 95) / 128, lock_key, NULL);
    PERFORM check_writer(store, NULL, NULL, NULL, NULL, NULL);

    SELECT array_agg(coalesce(h.version, 0)), array_agg(coalesce(h.native, h.version, 0))
    INTO heads, natives
    FROM generate_series(1, cardinality(aggregate_key)) a
    LEFT JOIN LATERAL (
        SELECT e.version,
               CASE WHEN counts THEN (SELECT native FROM imported_event WHERE id = e.id) END AS native
        FROM event e WHERE e.aggregate_id = aggregate_key[a] AND e.aggregate_type = aggregate_name[a]
        ORDER BY e.version DESC LIMIT 1) h ON true;
    matches := match_imports(seeks_ids, aggregate_name, aggregate_key, heads, natives,
                             event_aggregate, event_id, event_version);

    -- The same data may be spelled another way, as after jq. jsonb cannot hold \u0000.
    SELECT i - 1, why INTO passed, cause
    FROM (SELECT i, CASE
              WHEN e.id <> event_id[i] AND event_version[i] = matches[i]
              THEN format('its aggregate has another event, %s, as version %s', e.id, matches[i])
              WHEN e.id IS DISTINCT FROM event_id[i] THEN 'an event of another aggregate has its id'
              WHEN event_version[i] <> matches[i] THEN format('it is stored as version %s', matches[i])
              WHEN e.type <> event_type[i] THEN 'it is stored with another type'
              WHEN e.data::text = event_data[i]::text THEN NULL
              WHEN replace(e.data::text, E'\\u0000', E'\\u0001')::jsonb
                   <> replace(event_data[i]::text, E'\\u0000', E'\\u0001')::jsonb
              THEN 'it is stored with other data' END AS why
          FROM generate_series(1, cardinality(matches)) i
          LEFT JOIN LATERAL (SELECT id, type, data FROM event
                             WHERE aggregate_id = aggregate_key[event_aggregate[i]]
                               AND aggregate_type = aggregate_name[event_aggregate[i]]
                               AND version = matches[i] OFFSET 0) e ON true
          WHERE 0 < ANY (matches) AND matches[i] IS NOT NULL
          UNION ALL
          SELECT subject_event[i], format('the store has another key for the subject %s', subject_id[i])
          FROM generate_series(1, cardinality(subject_id)) i
          WHERE subject_key[i] <> forgotten
            AND (SELECT key FROM subject WHERE id = subject_id[i]) <> ALL (ARRAY[subject_key[i], forgotten])
          OFFSET 0) judged
    WHERE why IS NOT NULL ORDER BY i LIMIT 1;
    passed := coalesce(passed, cardinality(event_id));

    FOR i IN 1 .. passed LOOP
        CONTINUE WHEN matches[i] IS NOT NULL;
        owner := event_aggregate[i];
        IF event_version[i] <> heads[owner] + 1 THEN
            cause := format('it is version %s, but its aggregate''s next is %s',
                            event_version[i], heads[owner] + 1);
            passed := i - 1;
            EXIT;
        END IF;
        heads[owner] := heads[owner] + 1;
        matches[i] := heads[owner];
        fresh := array_append(fresh, i);
    END LOOP;
    stored := cardinality(fresh);

    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    IF subject_id IS NOT NULL THEN
        erasers := import_keys(passed, erasures_lock, subject_event, subject_id, subject_key);
    END IF;
    IF NOT outdate_sets(ARRAY(SELECT DISTINCT aggregate_name[event_aggregate[i]]
                              FROM unnest(fresh || erasers) i)) THEN
        RAISE 'a commit under way holds the sets' USING ERRCODE = 'lock_not_available';
    END IF;
    INSERT INTO imported_event (version, native, id)
    SELECT matches[i], natives[event_aggregate[i]], event_id[i] FROM unnest(fresh) i;

    -- For horizon().
    PERFORM pg_advisory_xact_lock_shared(tableoid::int, last_value::bit(32)::int) FROM event_position;
    INSERT INTO event (position, version, recorded_at, id, aggregate_id, size, aggregate_type,
                       type, data, metadata, origin, subjects)
    SELECT nextval('event_position'), matches[i], event_time[i], event_id[i],
           aggregate_key[event_aggregate[i]], event_size[i], aggregate_name[event_aggregate[i]],
           event_type[i], event_data[i], event_metadata[i], event_origin[i],
           event_subjects[i]::uuid[]
    FROM unnest(fresh) i;
END $$;
