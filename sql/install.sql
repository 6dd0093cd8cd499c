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
\ir migrations/0002/time_zone.sql
\ir migrations/0002/token_format.sql
\ir migrations/0002/tables.sql
\ir migrations/0002/erasure.sql
\ir migrations/0002/statistics.sql
\ir migrations/0002/messages.sql
\ir migrations/0002/import_sources.sql
\ir migrations/0002/plain.sql
\ir migrations/0002/sets.sql
\ir citus/keep_local.sql

\ir functions/schema/check_library.sql
\ir functions/schema/check_positions.sql
\ir functions/schema/find_changes.sql
\ir functions/schema/find_sequences_behind.sql
\ir functions/schema/function_digests.sql
\ir functions/schema/grant_rights.sql
\ir functions/schema/library_tables.sql
\ir functions/schema/oldest_library.sql
\ir functions/schema/version_text.sql

\ir functions/shards/refuse_shards.sql
\ir functions/shards/shards.sql

\ir functions/read/begin_query.sql
\ir functions/read/bookmark.sql
\ir functions/read/event_at.sql
\ir functions/read/has_replayed.sql
\ir functions/read/lookup.sql
\ir functions/read/read_batch.sql
\ir functions/read/save_snapshots.sql

\ir functions/log/age_after.sql
\ir functions/log/horizon.sql
\ir functions/log/read_log.sql
\ir functions/log/read_page.sql

\ir functions/commit/admit_batch.sql
\ir functions/commit/be_durable.sql
\ir functions/commit/changed_lookups.sql
\ir functions/commit/check_writer.sql
\ir functions/commit/claim_attempt.sql
\ir functions/commit/commit_batch.sql
\ir functions/commit/count_locks.sql
\ir functions/commit/count_permits.sql
\ir functions/commit/drop_keys.sql
\ir functions/commit/find_contested.sql
\ir functions/commit/find_outdated.sql
\ir functions/commit/find_paused.sql
\ir functions/commit/join_writers.sql
\ir functions/commit/lock_types.sql
\ir functions/commit/prepare_user_sql.sql
\ir functions/commit/resolve_attempt.sql
\ir functions/commit/sweep_tokens.sql

\ir functions/lease/lease_batch.sql
\ir functions/lease/next_fence.sql

\ir functions/shapes/read_shapes.sql
\ir functions/shapes/register_shapes.sql

\ir functions/sets/audit_sets.sql
\ir functions/sets/begin_sets.sql
\ir functions/sets/check_unicode.sql
\ir functions/sets/confirm_unicode.sql
\ir functions/sets/count_set_faults.sql
\ir functions/sets/drop_holders.sql
\ir functions/sets/enforce_sets.sql
\ir functions/sets/explain_key.sql
\ir functions/sets/find_heirs.sql
\ir functions/sets/find_placeholders.sql
\ir functions/sets/find_rebuilt.sql
\ir functions/sets/find_set_needing_backfill.sql
\ir functions/sets/find_touched.sql
\ir functions/sets/find_waiting.sql
\ir functions/sets/keep_keys.sql
\ir functions/sets/list_clashes.sql
\ir functions/sets/lock_build.sql
\ir functions/sets/lock_changes.sql
\ir functions/sets/lock_sets.sql
\ir functions/sets/match_sets.sql
\ir functions/sets/move_key.sql
\ir functions/sets/move_set_subscription.sql
\ir functions/sets/outdate_sets.sql
\ir functions/sets/pass_keys.sql
\ir functions/sets/plan_sets.sql
\ir functions/sets/put_keys.sql
\ir functions/sets/record_unicode.sql
\ir functions/sets/release_keys.sql
\ir functions/sets/retire_set.sql
\ir functions/sets/set_may_share_keys.sql
\ir functions/sets/set_subscription.sql
\ir functions/sets/settle_clashes.sql
\ir functions/sets/show_set_faults.sql
\ir functions/sets/sweep_rows.sql
\ir functions/sets/sweep_sets.sql

\ir functions/erasure/announce_erasure.sql
\ir functions/erasure/append_erasure.sql
\ir functions/erasure/check_secret.sql
\ir functions/erasure/confirm_secret.sql
\ir functions/erasure/describe_erasure.sql
\ir functions/erasure/destroy_key.sql
\ir functions/erasure/drop_unkept_keys.sql
\ir functions/erasure/find_forgotten.sql
\ir functions/erasure/find_holders.sql
\ir functions/erasure/forget_subject.sql
\ir functions/erasure/read_keys.sql
\ir functions/erasure/refuse_plain.sql
\ir functions/erasure/rewrap_keys.sql

\ir functions/tables/assign_table.sql
\ir functions/tables/begin_emptying.sql
\ir functions/tables/check_path.sql
\ir functions/tables/check_rows.sql
\ir functions/tables/check_setup.sql
\ir functions/tables/check_tables.sql
\ir functions/tables/claim_tables.sql
\ir functions/tables/empty_tables.sql
\ir functions/tables/extend_search_path.sql
\ir functions/tables/find_owners.sql
\ir functions/tables/find_table.sql
\ir functions/tables/forbid_cascades.sql
\ir functions/tables/forbid_hidden_rows.sql
\ir functions/tables/guard_setup.sql
\ir functions/tables/has_rows.sql
\ir functions/tables/is_library_table.sql
\ir functions/tables/lock_tables.sql
\ir functions/tables/mend_path.sql
\ir functions/tables/owned_tables.sql
\ir functions/tables/record_setup.sql
\ir functions/tables/record_table.sql
\ir functions/tables/refuse_rows.sql
\ir functions/tables/release_table.sql
\ir functions/tables/resolve_table.sql
\ir functions/tables/restore_path.sql
\ir functions/tables/run_setup.sql
\ir functions/tables/shadow_tables.sql
\ir functions/tables/shell_word.sql
\ir functions/tables/swap_tables.sql
\ir functions/tables/table_in.sql
\ir functions/tables/table_name.sql
\ir functions/tables/table_of.sql
\ir functions/tables/tables_above.sql
\ir functions/tables/tables_below.sql
\ir functions/tables/tables_made_by.sql
\ir functions/tables/unclaimed_tables.sql
\ir functions/tables/usual_path.sql
\ir functions/tables/written_tables.sql

\ir functions/subscription/acting_subscription.sql
\ir functions/subscription/find_parked.sql
\ir functions/subscription/may_batch.sql
\ir functions/subscription/move_subscription.sql
\ir functions/subscription/note_effects.sql
\ir functions/subscription/open_checkpoint.sql
\ir functions/subscription/park_event.sql
\ir functions/subscription/part_of.sql
\ir functions/subscription/restart_subscription.sql
\ir functions/subscription/retry_parked.sql
\ir functions/subscription/save_checkpoint.sql
\ir functions/subscription/subscribe.sql
\ir functions/subscription/subscription_progress.sql
\ir functions/subscription/worker_heartbeat.sql

\ir functions/scheduler/claim_commands.sql
\ir functions/scheduler/command_outcome.sql
\ir functions/scheduler/finish_command.sql
\ir functions/scheduler/saga_of.sql
\ir functions/scheduler/schedule_command.sql

\ir functions/twophase/check_prepare.sql
\ir functions/twophase/decide_transaction.sql
\ir functions/twophase/durably_in_doubt.sql
\ir functions/twophase/in_doubt.sql
\ir functions/twophase/is_format_1_token.sql
\ir functions/twophase/old_decisions.sql
\ir functions/twophase/sweep_decisions.sql

\ir functions/import/declared_types.sql
\ir functions/import/find_imports.sql
\ir functions/import/find_shared_ids.sql
\ir functions/import/import_batch.sql
\ir functions/import/import_heads.sql
\ir functions/import/import_keys.sql
\ir functions/import/match_events.sql
\ir functions/import/note_imports.sql
\ir functions/import/work_left.sql

\ir functions/repair/begin_plain_search.sql
\ir functions/repair/end_encrypt.sql
\ir functions/repair/find_late_events.sql
\ir functions/repair/note_plain.sql
\ir functions/repair/note_rewrite.sql
\ir functions/repair/read_commands.sql
\ir functions/repair/remove_plain_messages.sql
\ir functions/repair/rewrite_command.sql
\ir functions/repair/rewrite_event.sql

\ir functions/status/find_faults.sql
\ir functions/status/status.sql
\ir functions/status/subscription_lags.sql

\ir citus/distribute.sql
\ir citus/await_shards.sql
\ir citus/gate.sql
\ir citus/write_shards.sql
\ir citus/lookup_shards.sql
\ir citus/find_outdated.sql
\ir citus/read_batch.sql
\ir citus/drop_keys.sql
\ir citus/settings.sql
\ir migrations/0002/past_erasures.sql
\ir row_security.sql
\ir finish.sql
\ir keep_rights.sql
COMMIT;
