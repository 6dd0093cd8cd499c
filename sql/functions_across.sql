-- Included by install.sql.
\ir functions/durably_in_doubt.sql
\ir functions/is_format_1_token.sql
