-- Included by install.sql.
\ir functions/look.sql
\ir functions/read_batch.sql
\ir functions/find_stale.sql
\ir functions/admit_batch.sql
\ir functions/forget_subjects.sql
\ir functions/commit_batch.sql
\ir functions/read_log.sql
\ir functions/explain_key.sql
\ir functions/import_keys.sql
