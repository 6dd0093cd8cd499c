-- Version 2: format 1's functions whose signatures are gone. The others are replaced in place, and so
-- keep their grants and the users' views on them.
--
-- A format-1 process that is still running cannot say which library it has. So the functions that it
-- lives by stay, with a body that refuses it. They keep their result types, so that the statements
-- which it has prepared get that refusal too, rather than an error about a plan.
--
-- A backend hears of a changed function only when it begins a transaction or locks another table. So
-- the old commit_batch() or import_batch() can still start after the upgrade. Each locks a table and
-- then calls find_stale() or match_imports() before it writes, which is why those two refuse as well.
-- So do the other functions that such a late call reaches.
DO $$
DECLARE
    refused CONSTANT text[] := ARRAY[
        'attend(uuid, json, json, bigint)',
        'begin_afresh(text, text)',
        'claim_commands(json, int[], int, bigint, bigint)',
        'commit_batch(uuid, uuid, int, bool, int, int, int[], json[], int[], bigint[], bool[], int[],
            int[], int[], int[], text[], uuid[], bigint[], uuid[], int[], bytea[], int[], int[], uuid[],
            uuid[], int[], int[], int[], int[], uuid[], uuid[], int[], int[], int[], uuid[], uuid[],
            bigint[], text[], json[], int[], uuid[], bytea[], int[], uuid[], bigint[], text[], json[],
            int[], int[], text[])',
        'decide(uuid, json, bigint)',
        'enforce_sets(int[], uuid, uuid)',
        'find_stale(uuid, text[], uuid[], bigint[], uuid[], bool, bytea[], int[], int[], uuid[], uuid[],
            int[])',
        'find_touched(json, bigint, bigint, int)',
        'import_batch(uuid, bool, bigint, bigint[], text[], uuid[], int[], uuid[], bytea[], int[],
            uuid[], bigint[], timestamptz[], text[], json[], json[], json[], int[], text[])',
        'keep_open(int, bool)',
        'lags()',
        'lease_batch(int[], uuid[], bigint[], text[], text[], bigint[], bigint[], uuid[])',
        'look(uuid, int[], int[], uuid[], uuid[], int[])',
        'look_shards(uuid, int[], int[], uuid[], uuid[], int[])',
        'match_imports(bool, text[], uuid[], bigint[], bigint[], int[], uuid[], bigint[])',
        'open_checkpoint(text, int, int, bigint, bool, int, int[])',
        'park(text, text, uuid, bigint, text)',
        'plan_sets(uuid, uuid, jsonb, bool, bool)',
        'progress(text, bigint)',
        'read_batch(uuid, int, int, bool, text[], uuid[], bigint[], int[], uuid[], int[], uuid[],
            bool[], int[], int[], uuid[], uuid[], int[])',
        'retry(text)',
        'save_snapshots(text[], uuid[], bigint[], uuid[], uuid[], uuid[], json[])',
        'search_store(text, int)',
        'swap_tables(json, bool)'];
    dropped CONSTANT text[] := ARRAY[
        'begin_sets(set_registry[], text[])',
        'changed_looks(uuid, bytea[], int[], int[], uuid[], uuid[], int[])',
        'drop_keys(uuid[], uuid[], uuid[], int[])',
        'empty_tables(json)',
        'find_fed_change(set_registry[], jsonb, bigint)',
        'forbid_cascades(json)',
        'forget_subjects(uuid[], text[])',
        'import_keys(int, bigint, int[], uuid[], bytea[])',
        'is_eventual(text)',
        'list_clashes(int[], int, uuid, uuid, int)',
        'lock_sets()',
        'match_sets(uuid, jsonb)',
        'may_share(set_registry, set_registry)',  -- its old body keeps set_registry from being altered
        'schedule_command(uuid, text, text, json, timestamptz, bigint, int, json)',
        'shadow_tables(json)',
        'subscribe(text, int, bool)',
        'wait_after(bigint)'];
    propagates CONSTANT text := current_setting('citus.enable_ddl_propagation', true);
    old regprocedure;
BEGIN
    IF current_setting('gesta.installed')::int <> 1 THEN
        RETURN;
    END IF;
    PERFORM set_config('citus.enable_ddl_propagation', 'off', true);  -- see citus/keep_local.sql

    FOR old IN SELECT oid FROM pg_proc WHERE oid IN (SELECT to_regprocedure(unnest(refused))) LOOP
        EXECUTE format('CREATE OR REPLACE FUNCTION %s(%s) RETURNS %s LANGUAGE plpgsql AS %L',
                       split_part(old::text, '(', 1), pg_get_function_arguments(old),
                       pg_get_function_result(old), $body$
            BEGIN
                RAISE 'the store has been upgraded to version 2, which needs Gesta 0.2.0 or later; upgrade the application'
                    USING ERRCODE = 'GE001';
            END $body$);
    END LOOP;
    FOR old IN SELECT oid FROM pg_proc WHERE oid IN (SELECT to_regprocedure(unnest(dropped))) LOOP
        EXECUTE format('DROP FUNCTION %s', old);
    END LOOP;

    PERFORM set_config('citus.enable_ddl_propagation', propagates, true);
END $$;
