-- Version 1. Every unique index on a large table contains the column it could be sharded by.
DO $$
BEGIN
    IF current_setting('gesta.installed')::int >= 1 THEN
        RETURN;
    END IF;

    -- One row.
    CREATE TABLE gesta_store (
        version int NOT NULL,
        id uuid NOT NULL,    -- keys the hash that gives each aggregate its advisory lock
        salt bytea NOT NULL, -- keys the hashes of set rows, with the application's secret if any
        listened_until timestamptz NOT NULL DEFAULT '-infinity',  -- writers send notices until then
        secret_check uuid,    -- tells a wrong secret
        previous_check uuid,  -- of the secret before, while personal keys are still wrapped by it
        erasures bigint NOT NULL DEFAULT 0,  -- a mark that each raises; a state read at another is not used
        distributed boolean NOT NULL DEFAULT false  -- by Citus
    );
    CREATE UNIQUE INDEX gesta_store_one_row ON gesta_store ((true));
    INSERT INTO gesta_store VALUES (1, gen_random_uuid(), sha256(
        uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())));

    CREATE TABLE event (
        position bigint NOT NULL,
        version bigint NOT NULL,
        recorded_at timestamptz NOT NULL,
        id uuid NOT NULL,
        aggregate_id uuid NOT NULL,
        size int NOT NULL,  -- bytes of data and metadata, to bound a page without reading them
        aggregate_type text COLLATE "C" NOT NULL,
        type text COLLATE "C" NOT NULL,
        data json NOT NULL,
        metadata json,
        origin json,  -- what else another system had of an imported event; it counts in `size`
        subjects uuid[],  -- of its personal data
        PRIMARY KEY (aggregate_id, aggregate_type, version)
    );
    CREATE INDEX event_by_position ON event (position);
    -- The default method takes most of the time that a large event costs.
    IF (SELECT 'lz4' = ANY (enumvals) FROM pg_settings WHERE name = 'default_toast_compression') THEN
        ALTER TABLE event ALTER data SET COMPRESSION lz4;
    END IF;

    -- An unused sequence reports 1 before that value is drawn, which would mislead horizon().
    CREATE SEQUENCE event_position MINVALUE 0 START 0 CACHE 1 OWNED BY event.position;
    PERFORM nextval('event_position');

    -- Lets an import find an event by its id, which an index on `event` would charge every commit for.
    CREATE TABLE imported_event (
        version bigint NOT NULL,
        native bigint NOT NULL,  -- its aggregate's versions after this one, up to it, are all here
        id uuid PRIMARY KEY
    );

    -- What a writer must know of to write an aggregate type: its sets, and the events that have
    -- set handlers. A changed definition is a new row, and the old one is retired.
    CREATE TABLE set_registry (
        code int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        kind text NOT NULL CHECK (kind IN ('constraint', 'index', 'handler', 'shape')),
        name text COLLATE "C" NOT NULL,  -- of the key type, or of a handler's event type
        aggregate_type text COLLATE "C" NOT NULL,
        definition text NOT NULL,
        secret_check uuid NOT NULL,
        -- A set is stale once events have been stored without their keys.
        state text NOT NULL CHECK (state IN ('building', 'enforced', 'stale', 'retired')),
        generation int NOT NULL DEFAULT 0,  -- goes into the hashes
        since bigint NOT NULL DEFAULT 0,    -- the log's position when its build began
        reached bigint NOT NULL DEFAULT 0,  -- and the one that the build has got to
        was_enforced boolean NOT NULL DEFAULT false,
        swept boolean NOT NULL DEFAULT false  -- it is retired, and its rows are gone
    );

    -- Each shape that a program has had for a stored event name. Events of a written one may lie
    -- after position `since` and up to `until`, which is NULL while such programs may be running.
    -- They are shut out by a fence: a row of set_registry, of kind 'shape', that they do not know.
    CREATE TABLE event_shape (
        since bigint NOT NULL,
        until bigint,
        id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        written boolean NOT NULL,  -- else it is only read, as an old type
        aggregate_type text COLLATE "C" NOT NULL,
        type text COLLATE "C" NOT NULL,
        shape jsonb NOT NULL
    );

    CREATE TABLE set_constraint (
        hash uuid PRIMARY KEY,
        aggregate_id uuid NOT NULL,
        code int NOT NULL
    );
    CREATE INDEX set_constraint_by_aggregate ON set_constraint (code, aggregate_id);

    -- Claims that lost while a constraint was built.
    CREATE TABLE set_clash (
        code int,
        aggregate_id uuid,
        hash uuid,
        PRIMARY KEY (code, aggregate_id, hash)
    );

    CREATE TABLE set_secondary_index (
        hash uuid NOT NULL,
        aggregate_id uuid NOT NULL,
        code int NOT NULL,
        PRIMARY KEY (hash, aggregate_id)
    );
    CREATE INDEX set_secondary_index_by_aggregate ON set_secondary_index (code, aggregate_id);

    -- The key of each subject's personal data, wrapped by the application's secret; zeros once forgotten.
    CREATE TABLE subject (
        id uuid PRIMARY KEY,
        key bytea NOT NULL
    );

    -- Commits whose answer was lost, and which may no longer land.
    CREATE TABLE abandoned_attempt (
        id uuid PRIMARY KEY,
        abandoned_at timestamptz NOT NULL DEFAULT now()
    );

    -- Commands that succeeded with a token. One that wrote only by SQL has a row even without, to
    -- show that it landed.
    CREATE TABLE token (
        expires_at timestamptz NOT NULL,
        hash uuid PRIMARY KEY,
        request uuid,  -- the hash of the command
        attempt uuid,
        reply_type text,
        reply json
    );
    CREATE INDEX token_by_expiry ON token (expires_at);
    CREATE TABLE token_sweep (swept_to timestamptz NOT NULL);
    INSERT INTO token_sweep VALUES ('-infinity');

    CREATE TABLE lease (
        fence bigint NOT NULL,
        expires_at timestamptz NOT NULL,
        hash uuid PRIMARY KEY,
        request uuid NOT NULL,  -- that was granted
        name text NOT NULL,
        owner text
    ) WITH (fillfactor = 50);
    CREATE SEQUENCE lease_fence CACHE 1 OWNED BY lease.fence;

    -- The application's statements that have been run once.
    CREATE TABLE sql_setup (name text PRIMARY KEY, script text NOT NULL);

    -- Whether a transaction across stores commits.
    CREATE TABLE decision (
        id uuid PRIMARY KEY,
        decided_at timestamptz NOT NULL DEFAULT clock_timestamp(),
        stores uuid[]  -- that commit; NULL if it is aborted
    );

    -- The checkpoint of each part of a subscription.
    CREATE TABLE subscription (
        name text,
        part int,
        revision bigint NOT NULL,  -- rises with each change that would outdate a batch
        position bigint NOT NULL,  -- of the last event that it has passed
        event_id uuid,
        attempts int NOT NULL DEFAULT 0,  -- at the next
        error text,
        stopped boolean NOT NULL DEFAULT false,
        fresh boolean NOT NULL,    -- what it keeps has yet to be emptied
        fence bigint,              -- of the lease of a worker that has not left it in good order
        PRIMARY KEY (name, part)
    ) WITH (fillfactor = 20);

    -- The workers that could run a subscription, and so share out its parts.
    CREATE TABLE subscriber (
        name text,
        worker uuid,
        joined_at timestamptz NOT NULL,
        expires_at timestamptz NOT NULL,
        PRIMARY KEY (name, worker)
    ) WITH (fillfactor = 20);

    -- An event that a subscription gave up on. Its aggregate's later events are held behind it.
    CREATE TABLE parked_event (
        subscription text,
        aggregate_id uuid,
        aggregate_type text COLLATE "C",
        version bigint NOT NULL,
        error text NOT NULL,
        parked_at timestamptz NOT NULL DEFAULT now(),
        retry boolean NOT NULL DEFAULT false,
        PRIMARY KEY (subscription, aggregate_id, aggregate_type)
    );
    CREATE INDEX parked_event_to_retry ON parked_event (subscription, parked_at) WHERE retry;

    -- Commands that were sent, and sagas' tasks, whose type is "saga:" and the saga's name.
    CREATE TABLE scheduled_command (
        due_at timestamptz NOT NULL,
        try_at timestamptz NOT NULL,  -- when a worker may next claim it or, if done, delete it
        id uuid PRIMARY KEY,
        attempts int NOT NULL DEFAULT 0,  -- that failed
        claims int NOT NULL DEFAULT 0,    -- since the last report
        status int,                       -- a gesta_status
        lane int NOT NULL,  -- 0, or which of the other stores it waits for
        state text NOT NULL DEFAULT 'waiting',  -- or parked, or done
        name text,
        type text NOT NULL,
        command json,
        metadata json,
        reason text,
        message text,
        reply_type text,
        reply json
    ) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);
    CREATE UNIQUE INDEX scheduled_command_by_name ON scheduled_command (name) WHERE name IS NOT NULL;
    CREATE INDEX scheduled_command_waiting ON scheduled_command (type, lane, try_at)
        WHERE state = 'waiting';
    CREATE INDEX scheduled_command_settled ON scheduled_command (state, try_at) WHERE state <> 'waiting';

    -- A cache: any row may be deleted at any time.
    CREATE TABLE snapshot (
        version bigint NOT NULL,
        aggregate_id uuid NOT NULL,
        head uuid NOT NULL,      -- the id of the event at that version
        shape uuid NOT NULL,     -- of the field tables, the upcasters and the revision
        checksum uuid NOT NULL,
        aggregate_type text COLLATE "C" NOT NULL,
        state json NOT NULL,
        PRIMARY KEY (aggregate_id, aggregate_type)
    );
END $$;
