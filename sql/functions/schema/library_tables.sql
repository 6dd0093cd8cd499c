-- The names of the library's own tables. A migration that adds a table adds it here.
CREATE OR REPLACE FUNCTION library_tables()
RETURNS name[]
LANGUAGE sql IMMUTABLE
AS $$
    SELECT '{abandoned_attempt, commit_gate, commit_ticket, decision, event, event_shape, gesta_store,
             gesta_table, imported_event, lease, parked_event, plain_search, plain_subject,
             scheduled_command, set_clash, set_constraint, set_registry, set_secondary_index, snapshot,
             sql_setup, subject, subscriber, subscription, token, token_sweep}'::name[]
$$;
