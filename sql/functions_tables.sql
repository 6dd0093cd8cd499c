-- Included by install.sql.
\ir functions/search_store.sql
\ir functions/begin_query.sql
\ir functions/run_setup.sql
\ir functions/subscribe.sql
\ir functions/forbid_cascades.sql
\ir functions/empty_tables.sql
\ir functions/begin_afresh.sql
\ir functions/move_subscription.sql
\ir functions/shadow_tables.sql
\ir functions/swap_tables.sql
