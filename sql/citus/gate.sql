-- Citus has no snapshot across nodes, so a reader that needs one keeps flushes from committing while
-- it reads. The gate is a table that they lock in modes which exclude only the other side. A flush
-- takes it as late as it can, at its COMMIT, so one that stays open holds up no reader.
DO $citus$ BEGIN IF (SELECT distributed FROM gesta_store) THEN

CREATE OR REPLACE FUNCTION pass_gate()
RETURNS trigger
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET lock_timeout = '5s'
AS $$
BEGIN
    LOCK commit_gate IN ROW EXCLUSIVE MODE;
    RETURN NULL;
END $$;

IF NOT EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema AND tablename = 'commit_gate') THEN
    CREATE TABLE commit_gate ();
    CREATE UNLOGGED TABLE commit_ticket ();  -- its rows are there only to fire the trigger
    CREATE CONSTRAINT TRIGGER gesta_commit_gate AFTER INSERT ON commit_ticket INITIALLY DEFERRED
    FOR EACH ROW EXECUTE FUNCTION pass_gate();
    -- They hold nothing, and only a role that may use the schema can name them.
    GRANT UPDATE ON commit_gate TO PUBLIC;
    GRANT SELECT, INSERT, DELETE ON commit_ticket TO PUBLIC;
END IF;

-- Readies a reader. With `still`, nothing commits until its subtransaction is rolled back.
CREATE OR REPLACE FUNCTION read_shards(still boolean)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    IF still AND NOT pg_is_in_recovery() THEN
        LOCK commit_gate IN SHARE MODE;
    END IF;
    PERFORM await_shards();
END $$;

END IF; END $citus$;
