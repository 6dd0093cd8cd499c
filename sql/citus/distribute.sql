-- Spreads the three large tables over the workers of a Citus cluster, if the setting gesta.citus asks
-- for it. The other files here replace functions in a store that is distributed, at each install.
SET LOCAL citus.enable_ddl_propagation = on;
DO $$
DECLARE
    large CONSTANT regclass[] := '{event, set_constraint, set_secondary_index}';
    has_citus CONSTANT boolean := EXISTS (SELECT FROM pg_extension WHERE extname = 'citus');
    sharded boolean := false;
BEGIN
    -- A store that comes from a dump has its mark and its functions, but plain tables.
    IF has_citus THEN
        sharded := EXISTS (SELECT FROM pg_dist_partition
                           WHERE logicalrelid = 'event'::regclass AND partmethod = 'h');
    END IF;
    UPDATE gesta_store SET distributed = false WHERE distributed AND NOT sharded;
    IF NOT current_setting('gesta.citus')::boolean OR (SELECT distributed FROM gesta_store) THEN
        RETURN;
    END IF;
    IF NOT has_citus THEN
        RAISE 'database "%" lacks the extension citus; create it there and on each worker, and add the workers with citus_add_node()',
            current_database() USING ERRCODE = 'GE001';
    END IF;
    IF NOT EXISTS (SELECT FROM pg_dist_node WHERE groupid <> 0 AND isactive AND shouldhaveshards) THEN
        RAISE 'database "%" has no Citus workers; add them with citus_add_node()', current_database()
            USING ERRCODE = 'GE001';
    END IF;

    -- Commits are turned away, as by lock_sets(), and try again.
    PERFORM pg_advisory_xact_lock('set_registry'::regclass::oid::int, 0);
    LOCK event, set_constraint, set_secondary_index;
    SET LOCAL citus.multi_shard_modify_mode = sequential;  -- or no function could follow
    SET LOCAL citus.shard_replication_factor = 1;
    ALTER SEQUENCE event_position OWNED BY NONE;  -- or each worker would get one of its own
    PERFORM create_distributed_table('event', 'aggregate_id', colocate_with => 'none');
    PERFORM create_distributed_table('set_constraint', 'hash', colocate_with => 'event');
    PERFORM create_distributed_table('set_secondary_index', 'hash', colocate_with => 'event');
    PERFORM create_distributed_function('part_of(uuid, int)');
    PERFORM truncate_local_data_after_distributing_table(name) FROM unnest(large) name;
    UPDATE gesta_store SET distributed = true;
END $$;
