-- Sees to it that a transaction commits in two phases on every worker that it writes to, and passes
-- the gate.
DO $citus$ BEGIN IF (SELECT distributed FROM gesta_store) THEN

CREATE OR REPLACE FUNCTION write_shards(keys uuid[] DEFAULT NULL)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    ticket tid;
BEGIN
    -- A decision that a crash could take back would leave the workers at odds.
    PERFORM be_durable(false);

    -- Citus would commit a lone worker in one phase, apart from the coordinator's own tables. An
    -- INSERT from a query makes it use two, even without rows.
    INSERT INTO set_constraint SELECT id, id, 0 FROM unnest('{}'::uuid[]) id;

    -- Citus 13.2 takes a worker for unchanged if such an INSERT goes only to shards that the
    -- transaction has read. It does not prepare that one, and a crash loses its part. A DELETE that
    -- matches nothing marks the shard, and those of the other two tables that lie with it.
    IF keys IS NULL THEN
        DELETE FROM set_constraint WHERE code = -1;
    ELSIF keys <> '{}' THEN
        keys := ARRAY(SELECT (array_agg(key))[1] FROM unnest(keys) key
                      GROUP BY get_shard_id_for_distribution_column('event', key));
        DELETE FROM set_constraint WHERE hash = ANY (keys) AND code = -1;
    END IF;

    INSERT INTO commit_ticket DEFAULT VALUES RETURNING ctid INTO ticket;
    DELETE FROM commit_ticket WHERE ctid = ticket;
END $$;

END IF; END $citus$;
