-- Included by install.sql.
\ir functions/work_left.sql
\ir functions/find_shared_ids.sql
