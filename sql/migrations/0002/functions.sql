-- Version 2: format 1's functions whose signatures are gone.
--
-- A format-1 process that is still running cannot say which library it has. So the functions that it
-- lives by stay, with a body that refuses it. They keep their result types, so that the statements
-- which it has prepared get that refusal too, rather than an error about a plan.
--
-- A backend hears of a changed function only when it begins a transaction or locks another table. So
-- the old commit_batch() or import_batch() can still start after the upgrade. Each locks a table and
-- then calls find_stale() or match_imports() before it writes, which is why those two refuse as well.
DO $$
DECLARE
    refused CONSTANT text[] := ARRAY[
        'attend(uuid, json, json, bigint)',
        'claim_commands(json, int[], int, bigint, bigint)',
        'commit_batch(uuid, uuid, int, bool, int, int, int[], json[], int[], bigint[], bool[], int[],
            int[], int[], int[], text[], uuid[], bigint[], uuid[], int[], bytea[], int[], int[], uuid[],
            uuid[], int[], int[], int[], int[], uuid[], uuid[], int[], int[], int[], uuid[], uuid[],
            bigint[], text[], json[], int[], uuid[], bytea[], int[], uuid[], bigint[], text[], json[],
            int[], int[], text[])',
        'find_stale(uuid, text[], uuid[], bigint[], uuid[], bool, bytea[], int[], int[], uuid[], uuid[],
            int[])',
        'import_batch(uuid, bool, bigint, bigint[], text[], uuid[], int[], uuid[], bytea[], int[],
            uuid[], bigint[], timestamptz[], text[], json[], json[], json[], int[], text[])',
        'lease_batch(int[], uuid[], bigint[], text[], text[], bigint[], bigint[], uuid[])',
        'match_imports(bool, text[], uuid[], bigint[], bigint[], int[], uuid[], bigint[])',
        'open_checkpoint(text, int, int, bigint, bool, int, int[])',
        'read_batch(uuid, int, int, bool, text[], uuid[], bigint[], int[], uuid[], int[], uuid[],
            bool[], int[], int[], uuid[], uuid[], int[])',
        'save_snapshots(text[], uuid[], bigint[], uuid[], uuid[], uuid[], json[])'];
    dropped CONSTANT text[] := ARRAY[
        'admit_batch(bool, int, bigint[], bool[])',
        'audit_sets(int[], uuid, int)',
        'await_shards()',
        'be_durable(bool)',
        'begin_afresh(text, text)',
        'begin_query(text, int)',
        'begin_sets(set_registry[], text[])',
        'bookmark()',
        'changed_looks(uuid, bytea[], int[], int[], uuid[], uuid[], int[])',
        'check_prepare()',
        'check_secret(uuid, uuid)',
        'check_writer(uuid, uuid, int[], text[], int[], text[])',
        'command_outcome(uuid)',
        'count_locks(bigint[])',
        'decide(uuid, json, bigint)',
        'drop_holders(int, uuid[])',
        'drop_keys(uuid[], uuid[], uuid[], int[])',
        'empty_tables(json)',
        'enforce_sets(int[], uuid, uuid)',
        'event_at(text, uuid, bigint)',
        'explain_key(text, uuid, bigint, uuid)',
        'find_faults(int)',
        'find_fed_change(set_registry[], jsonb, bigint)',
        'find_parked(text, json, int, int)',
        'find_rebuilt(set_registry[])',
        'find_touched(json, bigint, bigint, int)',
        'finish_command(uuid, text, bigint, int, int, text, text, text, json)',
        'forbid_cascades(json)',
        'forget_subjects(uuid[], text[])',
        'has_replayed(text)',
        'horizon()',
        'import_keys(int, bigint, int[], uuid[], bytea[])',
        'in_doubt()',
        'is_eventual(text)',
        'keep_open(int, bool)',
        'lags()',
        'list_clashes(int[], int, uuid, uuid, int)',
        'lock_sets()',
        'look(uuid, int[], int[], uuid[], uuid[], int[])',
        'match_sets(uuid, jsonb)',
        'may_share(set_registry, set_registry)',
        'move_key(int, int, uuid, uuid, uuid)',
        'move_subscription(text, bigint, uuid)',
        'old_decisions(json)',
        'outdate_sets(text[])',
        'park(text, text, uuid, bigint, text)',
        'plan_sets(uuid, uuid, jsonb, bool, bool)',
        'progress(text, bigint)',
        'put_keys(int[], bigint, bigint, bytea)',
        'read_log(bigint, uuid, int, int, int, int, bool, text[], text[])',
        'read_shapes(json)',
        'refuse_shards(text, text)',
        'register_shapes(bigint, jsonb, bool)',
        'resolve_attempt(uuid, int[], text[], uuid[], bigint[], uuid[])',
        'retire_set(text)',
        'retry(text)',
        'rewrap_keys(uuid, bytea, uuid, int)',
        'run_setup(text, text)',
        'save_checkpoint(text, int, bigint, bigint, uuid, int, text, bool)',
        'schedule_command(uuid, text, text, json, timestamptz, bigint, int, json)',
        'search_store(text, int)',
        'settle_clashes(int[])',
        'shadow_tables(json)',
        'status(int)',
        'subscribe(text, int, bool)',
        'swap_tables(json, bool)',
        'sweep_decisions(json, json)',
        'sweep_rows(text, int, int)',
        'sweep_sets(int)',
        'sweep_tokens(int)',
        'wait_after(bigint)',
        'write_shards(uuid[])'];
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
