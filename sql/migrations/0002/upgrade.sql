-- Version 2.
DO $$
BEGIN
    IF current_setting('gesta.installed')::int >= 2 THEN
        RETURN;
    END IF;

    ALTER TABLE gesta_store ADD oldest_library int NOT NULL DEFAULT 2000;
    UPDATE gesta_store SET version = 2;
END $$;
