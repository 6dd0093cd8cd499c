-- Included by install.sql.
\ir functions/claim_attempt.sql
