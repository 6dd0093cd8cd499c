-- Installs or upgrades a store. Safe to repeat, and to run from many sessions at once:
--
--     psql -f install.sql [-v schema=NAME] [-v citus=on]
--
-- The library embeds the files below, in this order, and runs them the same way.
\set ON_ERROR_STOP on
\if :{?schema}
\else
\set schema gesta
\endif
\if :{?citus}
\else
\set citus off
\endif
SET client_encoding = 'UTF8';
BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL gesta.schema = :'schema';
SET LOCAL gesta.citus = :'citus';
\ir prepare.sql
\ir migrations/0001_core.sql
\ir citus/keep_local.sql
\ir functions/be_durable.sql
\ir functions/shards.sql
\ir functions/refuse_shards.sql
\ir functions/bookmark.sql
\ir functions/has_replayed.sql
\ir functions/look.sql
\ir functions/read_batch.sql
\ir functions/changed_looks.sql
\ir functions/find_stale.sql
\ir functions/drop_keys.sql
\ir functions/drop_holders.sql
\ir functions/check_writer.sql
\ir functions/admit_batch.sql
\ir functions/count_locks.sql
\ir functions/keep_open.sql
\ir functions/forget_subjects.sql
\ir functions/commit_batch.sql
\ir functions/event_at.sql
\ir functions/resolve_attempt.sql
\ir functions/save_snapshots.sql
\ir functions/sweep_tokens.sql
\ir functions/lease_batch.sql
\ir functions/horizon.sql
\ir functions/part_of.sql
\ir functions/read_log.sql
\ir functions/check_secret.sql
\ir functions/may_share.sql
\ir functions/match_sets.sql
\ir functions/find_fed_change.sql
\ir functions/find_rebuilt.sql
\ir functions/begin_sets.sql
\ir functions/lock_sets.sql
\ir functions/is_eventual.sql
\ir functions/enforce_sets.sql
\ir functions/plan_sets.sql
\ir functions/find_touched.sql
\ir functions/put_keys.sql
\ir functions/settle_clashes.sql
\ir functions/list_clashes.sql
\ir functions/audit_sets.sql
\ir functions/explain_key.sql
\ir functions/retire_set.sql
\ir functions/sweep_rows.sql
\ir functions/sweep_sets.sql
\ir functions/outdate_sets.sql
\ir functions/rewrap_keys.sql
\ir functions/read_shapes.sql
\ir functions/register_shapes.sql
\ir functions/search_store.sql
\ir functions/begin_query.sql
\ir functions/run_setup.sql
\ir functions/subscribe.sql
\ir functions/attend.sql
\ir functions/open_checkpoint.sql
\ir functions/save_checkpoint.sql
\ir functions/forbid_cascades.sql
\ir functions/empty_tables.sql
\ir functions/begin_afresh.sql
\ir functions/move_key.sql
\ir functions/park.sql
\ir functions/find_parked.sql
\ir functions/move_subscription.sql
\ir functions/progress.sql
\ir functions/retry.sql
\ir functions/schedule_command.sql
\ir functions/claim_commands.sql
\ir functions/finish_command.sql
\ir functions/command_outcome.sql
\ir functions/shadow_tables.sql
\ir functions/swap_tables.sql
\ir functions/check_prepare.sql
\ir functions/in_doubt.sql
\ir functions/decide.sql
\ir functions/old_decisions.sql
\ir functions/sweep_decisions.sql
\ir functions/wait_after.sql
\ir functions/status.sql
\ir functions/lags.sql
\ir functions/match_imports.sql
\ir functions/import_keys.sql
\ir functions/import_batch.sql
\ir functions/find_faults.sql
\ir citus/distribute.sql
\ir citus/await_shards.sql
\ir citus/gate.sql
\ir citus/write_shards.sql
\ir citus/look_shards.sql
\ir citus/find_stale.sql
\ir citus/read_batch.sql
\ir citus/drop_keys.sql
\ir citus/settings.sql
COMMIT;
