-- Included by install.sql.
\ir functions/check_writer.sql
\ir functions/outdate_sets.sql
\ir functions/match_imports.sql
\ir functions/import_batch.sql
\ir functions/find_faults.sql
