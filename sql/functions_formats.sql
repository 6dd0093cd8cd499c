-- Included by install.sql.
\ir functions/work_left.sql
