-- Included by install.sql.
\ir functions/drop_keys.sql
\ir functions/drop_holders.sql
\ir functions/match_sets.sql
\ir functions/begin_sets.sql
\ir functions/lock_sets.sql
\ir functions/enforce_sets.sql
\ir functions/plan_sets.sql
\ir functions/put_keys.sql
\ir functions/settle_clashes.sql
\ir functions/list_clashes.sql
\ir functions/audit_sets.sql
\ir functions/retire_set.sql
\ir functions/sweep_sets.sql
\ir functions/register_shapes.sql
\ir functions/move_key.sql
