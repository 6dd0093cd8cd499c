-- Included by install.sql.
\ir functions/claim_attempt.sql
\ir functions/forbid_hidden_rows.sql
