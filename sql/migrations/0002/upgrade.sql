-- Version 2.
DO $$
BEGIN
    IF current_setting('gesta.installed')::int >= 2 THEN
        RETURN;
    END IF;

    UPDATE gesta_store SET version = 2;
END $$;
