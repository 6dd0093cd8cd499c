-- A flush is decided when the coordinator commits, and the workers then commit what they prepared.
-- If a node fails in between, the flush has dropped its locks, and may have been reported as done,
-- while a part of it is not yet to be seen. So whoever relies on those locks first waits for all
-- that the workers have prepared by then.
DO $citus$ BEGIN IF (SELECT distributed FROM gesta_store) THEN

-- Runs on a worker. Gives NULL, or one of those transactions if it does not end soon.
CREATE OR REPLACE FUNCTION await_prepared()
RETURNS text
LANGUAGE plpgsql
AS $$
DECLARE
    until CONSTANT timestamptz := clock_timestamp() + interval '200 ms';
    awaited text[];
BEGIN
    LOOP
        awaited := ARRAY(SELECT gid FROM pg_catalog.pg_prepared_xacts
                         WHERE database = current_database() AND starts_with(gid, 'citus_')
                           AND (awaited IS NULL OR gid = ANY (awaited)));
        EXIT WHEN awaited = '{}' OR clock_timestamp() > until;
        PERFORM pg_sleep(0.001);
    END LOOP;
    RETURN awaited[1];
END $$;

-- Reaches each worker by a query on one of its shards, which uses the session's open connection.
CREATE OR REPLACE FUNCTION await_shards()
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    nodes int[] := ARRAY(SELECT DISTINCT groupid FROM pg_dist_placement JOIN pg_dist_shard USING (shardid)
                         WHERE logicalrelid = 'event'::regclass);
    probe uuid;
    shard bigint;
    node int;
    stuck record;
BEGIN
    IF pg_is_in_recovery() OR current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE 'a store on Citus needs READ COMMITTED and the coordinator''s primary, since no snapshot spans its nodes'
            USING ERRCODE = 'GE003';
    END IF;
    FOR n IN 1 .. 100000 LOOP
        probe := lpad(to_hex(n), 32, '0');
        shard := get_shard_id_for_distribution_column('event', probe);
        node := (SELECT groupid FROM pg_dist_placement WHERE shardid = shard);
        CONTINUE WHEN node <> ALL (nodes);
        SELECT await_prepared() AS gid, count(*) INTO STRICT stuck
        FROM event WHERE aggregate_id = probe AND version = 0;
        IF stuck.gid IS NOT NULL THEN
            RAISE 'transaction % is in doubt on Citus worker %, until recover_prepared_transactions() runs on the coordinator',
                stuck.gid, (SELECT min(nodename || ':' || nodeport) FROM pg_dist_node
                            WHERE groupid = node AND noderole = 'primary')
                USING ERRCODE = 'lock_not_available';
        END IF;
        nodes := array_remove(nodes, node);
        IF nodes = '{}' THEN
            RETURN;
        END IF;
    END LOOP;
    RAISE 'Citus node groups % hold too small a share of the events; rebalance the shards', nodes
        USING ERRCODE = 'GE001';
END $$;

END IF; END $citus$;
