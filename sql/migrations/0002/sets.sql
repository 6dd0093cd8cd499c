-- Sets can be in force although stored aggregates break them, and know their version of Unicode.
DO $$
BEGIN
    IF current_setting('gesta.installed')::int >= 2 THEN
        RETURN;
    END IF;

    ALTER TABLE set_registry
        ADD unicode int[],  -- the newest that may have folded its keys; NULL if none is known to have
        ADD had_faults boolean NOT NULL DEFAULT false;  -- when it was put in force

    -- A claim that lost in a build now stays until its aggregate gets the key or gives it up.
    CREATE INDEX set_clash_by_hash ON set_clash (hash);
END $$;
