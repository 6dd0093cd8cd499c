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
\ir settings.sql
\ir prepare.sql
\ir pause.sql
\ir migrations/0001_core.sql
\ir migrations/0002/upgrade.sql
\ir migrations/0002/functions.sql
\ir migrations_connections.sql
\ir migrations_across.sql
\ir migrations_tables.sql
\ir migrations_erasure.sql
\ir migrations_leaks.sql
\ir migrations_formats.sql
\ir migrations_import.sql
\ir migrations_sets.sql
\ir citus/keep_local.sql
\ir functions/oldest_library.sql
\ir functions/version_text.sql
\ir functions/check_library.sql
\ir functions/function_digests.sql
\ir functions/find_changes.sql
\ir functions/find_sequences_behind.sql
\ir functions/check_positions.sql
\ir functions/next_fence.sql
\ir functions/grant_rights.sql
\ir functions/be_durable.sql
\ir functions/shards.sql
\ir functions/refuse_shards.sql
\ir functions/bookmark.sql
\ir functions/has_replayed.sql
\ir functions/changed_looks.sql
\ir functions/count_locks.sql
\ir functions/keep_open.sql
\ir functions/event_at.sql
\ir functions/resolve_attempt.sql
\ir functions/sweep_tokens.sql
\ir functions/lease_batch.sql
\ir functions/horizon.sql
\ir functions/part_of.sql
\ir functions/check_secret.sql
\ir functions/may_share.sql
\ir functions/find_fed_change.sql
\ir functions/find_rebuilt.sql
\ir functions/is_eventual.sql
\ir functions/find_touched.sql
\ir functions/sweep_rows.sql
\ir functions/rewrap_keys.sql
\ir functions/read_shapes.sql
\ir functions/attend.sql
\ir functions/open_checkpoint.sql
\ir functions/find_parked.sql
\ir functions/retry.sql
\ir functions/claim_commands.sql
\ir functions/check_prepare.sql
\ir functions/in_doubt.sql
\ir functions/decide.sql
\ir functions/old_decisions.sql
\ir functions/sweep_decisions.sql
\ir functions/wait_after.sql
\ir functions/lags.sql
\ir functions_connections.sql
\ir functions_across.sql
\ir functions_tables.sql
\ir functions_erasure.sql
\ir functions_leaks.sql
\ir functions_formats.sql
\ir functions_import.sql
\ir functions_sets.sql
\ir citus/distribute.sql
\ir citus/await_shards.sql
\ir citus/gate.sql
\ir citus/write_shards.sql
\ir citus/look_shards.sql
\ir citus/find_outdated.sql
\ir citus/read_batch.sql
\ir citus/drop_keys.sql
\ir citus/settings.sql
\ir migrations/0002/past_erasures.sql
\ir row_security.sql
\ir finish.sql
\ir keep_rights.sql
COMMIT;
