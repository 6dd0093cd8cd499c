-- Version 2: no statistics on columns that could give a forgotten subject's data back.
--
-- ANALYZE copies sample values into pg_statistic, where no erasure reaches them. A subject's key
-- found there decrypts all of their data, and the hash of a key or a command confirms a guess at it.
-- Columns of type json need nothing, since ANALYZE keeps no values of a type that has no equality.
DO $$
DECLARE
    sharded boolean := false;
    target record;
    change text;
    failure text;
    views text;
BEGIN
    IF current_setting('gesta.installed')::int >= 2 THEN
        RETURN;
    END IF;

    -- A distributed store that comes from a dump has plain tables.
    IF EXISTS (SELECT FROM pg_extension WHERE extname = 'citus') THEN
        sharded := EXISTS (SELECT FROM pg_dist_partition
                           WHERE logicalrelid = 'set_constraint'::regclass AND partmethod = 'h');
    END IF;

    FOR target IN
        SELECT a.attrelid::regclass AS relation, a.attname, a.attnum, a.atttypid::regtype AS type
        FROM (VALUES ('subject', 'key'), ('set_constraint', 'hash'), ('set_secondary_index', 'hash'),
                     ('set_clash', 'hash'), ('token', 'hash'), ('token', 'request'),
                     ('lease', 'hash'), ('lease', 'name'), ('subscription', 'error'),
                     ('parked_event', 'error'), ('scheduled_command', 'name'),
                     ('scheduled_command', 'message')) c (relation, name)
        JOIN pg_attribute a ON a.attrelid = c.relation::regclass AND a.attname = c.name
    LOOP
        SELECT string_agg(DISTINCT r.ev_class::regclass::text, ', ') INTO views
        FROM pg_depend d JOIN pg_rewrite r ON d.classid = 'pg_rewrite'::regclass AND r.oid = d.objid
        WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = target.relation
          AND d.refobjsubid = target.attnum;
        IF views IS NOT NULL THEN
            RAISE 'the upgrade must alter %.%, which a view uses; drop %, upgrade, and create it again',
                target.relation, target.attname, views USING ERRCODE = 'GE001';
        END IF;

        -- The target of 0 stops new samples, and a dump carries it along. Changing a column to the
        -- type that it has deletes the old ones, needs no superuser, and rewrites no table or index.
        change := format('ALTER %1$I TYPE %2$s, ALTER %1$I SET STATISTICS 0', target.attname, target.type);
        IF NOT (sharded AND target.relation IN ('set_constraint'::regclass, 'set_secondary_index'::regclass)) THEN
            EXECUTE format('ALTER TABLE %s %s', target.relation, change);
            CONTINUE;
        END IF;

        -- Citus passes neither change on, so each shard is told by itself. That commits at once,
        -- which does no harm if the upgrade then fails.
        SELECT min(result) INTO failure
        FROM run_command_on_shards(target.relation, format(
            'DO $shard$ BEGIN SET LOCAL lock_timeout = ''10s''; ALTER TABLE %%s %s; END $shard$', change))
        WHERE NOT success;
        IF failure IS NOT NULL THEN
            RAISE 'the statistics of a shard of % cannot be deleted: %', target.relation, failure;
        END IF;
        SET LOCAL citus.enable_ddl_propagation = off;
        EXECUTE format('ALTER TABLE %s %s', target.relation, change);
        SET LOCAL citus.enable_ddl_propagation = on;
    END LOOP;
END $$;
