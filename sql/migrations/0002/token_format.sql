-- Marks the tokens that format 1 stored, whose requests were hashed in another way. No row is
-- rewritten: the existing ones keep the default that the column is added with.
DO $$
BEGIN
    IF current_setting('gesta.installed')::int >= 2 THEN
        RETURN;
    END IF;

    ALTER TABLE token ADD format smallint NOT NULL DEFAULT 1;
    ALTER TABLE token ALTER format SET DEFAULT 2;
END $$;
