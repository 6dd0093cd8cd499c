-- Included by install.sql.
\ir functions/save_snapshots.sql
\ir functions/save_checkpoint.sql
\ir functions/park.sql
\ir functions/progress.sql
\ir functions/schedule_command.sql
\ir functions/finish_command.sql
\ir functions/command_outcome.sql
\ir functions/status.sql
\ir functions/read_keys.sql
