-- Included by install.sql.
\ir migrations/0002/token_format.sql
