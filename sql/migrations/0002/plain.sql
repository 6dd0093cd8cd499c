-- Version 2: personal text that is stored unencrypted, which destroying a key would not erase.
DO $$
BEGIN
    IF current_setting('gesta.installed')::int >= 2 THEN
        RETURN;
    END IF;

    -- The search for it, which a program makes when it first opens with these personal fields.
    CREATE TABLE plain_search (
        name text COLLATE "C",  -- of an aggregate type, or "command:" and a command's
        fields uuid,            -- a hash of which are personal
        fence int NOT NULL,     -- the aggregate type's, when the search began; or 0
        position bigint NOT NULL DEFAULT 0,
        is_done boolean NOT NULL DEFAULT false,
        PRIMARY KEY (name, fields)
    );

    -- Whose it found, and where.
    CREATE TABLE plain_subject (
        id uuid,
        name text COLLATE "C",
        PRIMARY KEY (id, name)
    );
END $$;
