-- Included by install.sql.
\ir migrations/0002/time_zone.sql
