-- Included by install.sql.
\ir migrations/0002/erasure.sql
