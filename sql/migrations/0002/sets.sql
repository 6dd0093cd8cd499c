-- Sets can be in force although stored aggregates break them, and know their version of Unicode.
DO $$
BEGIN
    IF current_setting('gesta.installed')::int >= 2 THEN
        RETURN;
    END IF;

    ALTER TABLE set_registry
        ADD unicode int[],  -- the newest that may have folded its keys; NULL if none is known to have
        ADD is_eventual boolean NOT NULL DEFAULT false,  -- a subscription keeps it
        ADD is_folded boolean NOT NULL DEFAULT false,  -- its key has a folded text
        ADD had_faults boolean NOT NULL DEFAULT false;  -- when it was put in force

    -- Format 1 said both only in the definition.
    UPDATE set_registry
    SET is_eventual = definition LIKE '%; eventual', is_folded = definition LIKE '% folded text%';

    -- A claim that lost in a build now stays until its aggregate gets the key or gives it up.
    CREATE INDEX set_clash_by_hash ON set_clash (hash);
END $$;
