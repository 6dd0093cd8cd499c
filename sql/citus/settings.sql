-- Citus finds the shards from a statement's values, so it cannot use a generic plan. It would also
-- open, and then close, several connections to each worker for one commit, and let only one
-- transaction at a time delete from several shards.
DO $citus$ BEGIN IF (SELECT distributed FROM gesta_store) THEN

DECLARE
    entry regprocedure;
BEGIN
    FOR entry IN SELECT oid FROM pg_proc
                 WHERE pronamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema)
                   AND proname IN ('commit_batch', 'read_batch', 'read_log', 'resolve_attempt',
                                   'find_touched', 'put_keys', 'move_key', 'settle_clashes',
                                   'sweep_sets', 'restart_subscription', 'find_placeholders', 'read_page',
                                   'forget_subject', 'drop_unkept_keys', 'keep_keys') LOOP
        EXECUTE format('ALTER FUNCTION %s SET plan_cache_mode = auto '
                       'SET citus.max_adaptive_executor_pool_size = 1 '
                       'SET citus.enable_deadlock_prevention = off', entry);
    END LOOP;
END;

END IF; END $citus$;
