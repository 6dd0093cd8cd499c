-- Version 2: finding the aggregates that have a subject's data.
DO $$
BEGIN
    IF current_setting('gesta.installed')::int >= 2 THEN
        RETURN;
    END IF;

    -- Most personal events have only their own aggregate's data, and the primary key finds those.
    CREATE INDEX event_by_subject ON event USING gin (subjects) WITH (fastupdate = off)
        WHERE subjects <> ARRAY[aggregate_id];
END $$;
