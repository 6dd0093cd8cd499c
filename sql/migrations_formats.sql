-- Included by install.sql.
\ir migrations/0002/import_sources.sql
