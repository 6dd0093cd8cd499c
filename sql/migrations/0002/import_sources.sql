-- Version 2: under which aggregate type each id was imported, for find_shared_ids(). The rows that
-- version 1 wrote keep a NULL, since filling them in would rewrite the table under a lock.
DO $$
BEGIN
    IF current_setting('gesta.installed')::int >= 2 THEN
        RETURN;
    END IF;

    ALTER TABLE imported_event ADD aggregate_type text COLLATE "C";
END $$;
