-- Included by install.sql.
\ir migrations/0002/statistics.sql
\ir migrations/0002/messages.sql
