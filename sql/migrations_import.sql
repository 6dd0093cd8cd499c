-- Included by install.sql.
\ir migrations/0002/plain.sql
