-- Version 2: the store records which libraries may use it, and what was installed.
DO $$
BEGIN
    IF current_setting('gesta.installed')::int >= 2 THEN
        RETURN;
    END IF;

    -- In a database that publishes its tables, one without a replica identity cannot be updated.
    ALTER TABLE gesta_store ADD PRIMARY KEY (id);
    ALTER TABLE token_sweep REPLICA IDENTITY FULL;

    ALTER TABLE gesta_store DROP erasures;  -- each is an event now

    -- finish.sql fills these in. Libraries are numbered as in prepare.sql.
    ALTER TABLE gesta_store
        ADD oldest_library int NOT NULL DEFAULT 0,  -- that may use the store
        ADD installed_by int NOT NULL DEFAULT 0,    -- the library whose functions it has
        ADD script uuid,      -- the hash of that library's SQL; NULL if psql ran the files
        ADD functions jsonb;  -- the digest of each, by its signature
    UPDATE gesta_store SET version = 2;
END $$;
