-- Included by install.sql.
\ir functions/declared_types.sql
\ir functions/import_heads.sql
\ir functions/check_writer.sql
\ir functions/outdate_sets.sql
\ir functions/match_imports.sql
\ir functions/import_batch.sql
\ir functions/find_imports.sql
\ir functions/note_imports.sql
\ir functions/find_faults.sql
