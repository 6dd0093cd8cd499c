-- Stores events that come from elsewhere, in order, and skips those that are there already;
-- so it may be called again. Lists are as in commit_batch(). No event id comes twice, and a NULL
-- version is the aggregate's next. Each subject is listed once, with the first event that has it.
-- Locks are sorted.
-- The `keyless` list has the subjects of encrypted texts that came without a key.
--
-- Without `seeks_ids` it is faster, but an id that was imported before may raise a unique violation.
--
-- It stops at an event that does not fit: `passed` counts those before it, and `cause` says why.
CREATE OR REPLACE FUNCTION import_batch(
    library int, store uuid, seeks_ids boolean,
    lock_key bigint[], aggregate_name text[], aggregate_key uuid[],
    subject_event int[], subject_id uuid[], subject_key bytea[],
    keyless_event int[], keyless_id uuid[],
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
    forgotten CONSTANT bytea := decode(repeat('00', 72 /* WRAPPED_KEY_BYTES */), 'hex');
    cure CONSTANT text := 'import it with the application''s `admin import`';
    counts CONSTANT boolean := (0 < ALL (event_version)) IS NULL;
    heads bigint[];
    natives bigint[];
    matches bigint[];
    fresh int[] := '{}';
    declared text[];
    has_personal_domain boolean;
    owner int;
BEGIN
    PERFORM check_library(library);
    PERFORM refuse_shards('take an import', 'import into a store before it is distributed');
    PERFORM admit_batch(true, count_permits(cardinality(lock_key)), lock_key, NULL);
    PERFORM check_writer(store, NULL, NULL, NULL, NULL, NULL);
    declared := declared_types(aggregate_name);
    has_personal_domain := forgotten = ANY (subject_key) AND EXISTS (
        SELECT FROM event_shape WHERE shape @? '$[*].fields.*.personal');
    IF has_personal_domain THEN  -- an erasure reaches into its aggregates
        declared := declared || 'gesta:Subject'::text;
    END IF;

    SELECT h.heads, h.natives INTO heads, natives FROM import_heads(counts, aggregate_name, aggregate_key) h;
    matches := match_events(seeks_ids, aggregate_name, aggregate_key, heads, natives,
                            event_aggregate, event_id, event_version);

    -- The same data may be spelled another way, as after jq. jsonb cannot hold \u0000.
    -- Two stores may each forget a subject by themselves, and so announce it with different events.
    SELECT i - 1, why INTO passed, cause
    FROM (SELECT i, CASE
              WHEN aggregate_name[event_aggregate[i]] = 'gesta:Subject' THEN NULL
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
          UNION ALL
          SELECT subject_event[i], format(
              'it erases the subject %s, whose data a domain may have built keys and tables from; %s',
              subject_id[i], cure)
          FROM unnest(array_positions(subject_key, forgotten)) i
          WHERE has_personal_domain AND (SELECT key FROM subject WHERE id = subject_id[i]) <> forgotten
          UNION ALL
          SELECT keyless_event[i], format(
              'it has encrypted data of the subject %s but not its key; use `gesta export`, or --with-keys',
              keyless_id[i])
          FROM generate_series(1, cardinality(keyless_id)) i
          WHERE NOT EXISTS (SELECT FROM subject WHERE id = keyless_id[i])
          OFFSET 0) judged
    WHERE why IS NOT NULL ORDER BY i LIMIT 1;
    passed := coalesce(passed, cardinality(event_id));

    FOR i IN 1 .. passed LOOP
        CONTINUE WHEN matches[i] IS NOT NULL;
        owner := event_aggregate[i];
        IF aggregate_name[owner] = ANY (declared) THEN
            cause := format('a domain has declared "%s", and raw events would slip past its rules; %s',
                            aggregate_name[owner], cure);
            passed := i - 1;
            EXIT;
        END IF;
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
        PERFORM import_keys(passed, subject_event, subject_id, subject_key);
    END IF;
    INSERT INTO imported_event (version, native, id, aggregate_type)
    SELECT matches[i], natives[event_aggregate[i]], event_id[i], aggregate_name[event_aggregate[i]]
    FROM unnest(fresh) i;

    PERFORM check_positions();

    -- horizon() needs this, to know that positions are being taken.
    PERFORM pg_advisory_xact_lock_shared(tableoid::int, last_value::bit(32)::int) FROM event_position;
    INSERT INTO event (position, version, recorded_at, id, aggregate_id, size, aggregate_type,
                       type, data, metadata, origin, subjects)
    SELECT nextval('event_position'), matches[i], event_time[i], event_id[i],
           aggregate_key[event_aggregate[i]], event_size[i], aggregate_name[event_aggregate[i]],
           event_type[i], event_data[i], event_metadata[i], event_origin[i],
           event_subjects[i]::uuid[]
    FROM unnest(fresh) i;

    -- This store may have aggregates with an erased subject's data that the other did not.
    PERFORM announce_erasure(aggregate_key[event_aggregate[i]], NULL) FROM unnest(fresh) i
    WHERE aggregate_name[event_aggregate[i]] = 'gesta:Subject';
END $$;
