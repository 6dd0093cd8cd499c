-- Version 2: the application's tables, and what a subscription does besides keeping them.
DO $$
BEGIN
    IF current_setting('gesta.installed')::int >= 2 THEN
        RETURN;
    END IF;

    -- The table that a name stands for in the application's SQL: each that a setup made, and each
    -- that a projection lists. It goes by names, since OIDs do not survive a dump.
    CREATE TABLE gesta_table (
        name text COLLATE "C" PRIMARY KEY,
        home text COLLATE "C",  -- its schema; NULL for the store's own, whatever that is called
        projection text,        -- that owns it
        -- own      the projection wrote all its rows, or an operator has said that they may go
        -- other    some may be another's
        -- unknown  it is from a setup of version 1, and no projection has claimed it since
        contents text NOT NULL DEFAULT 'other' CHECK (contents IN ('own', 'other', 'unknown'))
    );

    INSERT INTO gesta_table (name, contents)
    SELECT c.relname, 'unknown'
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = current_schema AND c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
      AND c.relname <> ALL ('{gesta_store, gesta_table, event, imported_event, set_registry, event_shape,
                              set_constraint, set_clash, set_secondary_index, subject, abandoned_attempt,
                              token, token_sweep, lease, sql_setup, decision, subscription, subscriber,
                              parked_event, scheduled_command, snapshot, commit_gate, commit_ticket}')
      AND EXISTS (SELECT FROM sql_setup WHERE strpos(lower(script), lower(c.relname::text)) > 0);

    ALTER TABLE subscription
        -- The first that is known of what a reset would repeat, or NULL: see note_effects().
        ADD effects text DEFAULT 'unknown',
        -- Version 1 ran it, so the rows in its tables are its own, but which those are is not recorded.
        ADD predates_claims boolean NOT NULL DEFAULT false;

    -- One that is fresh but has a revision, and has not failed, was reset.
    UPDATE subscription SET predates_claims = true WHERE NOT fresh OR (revision > 0 AND error IS NULL);
END $$;
