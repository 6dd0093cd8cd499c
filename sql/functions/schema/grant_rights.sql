-- Gives a role what it needs to read the store or, if it `writes`, to run an application on it.
-- Neither can change the schema or alter an event. docs/schema.md lists the rights.
CREATE OR REPLACE FUNCTION grant_rights(role text, writes boolean)
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
AS $$
DECLARE
    rights text[] := ARRAY[
        format('USAGE ON SCHEMA %I', current_schema),
        'SELECT ON gesta_store, event, imported_event, abandoned_attempt, set_registry, event_shape,
                   set_constraint, set_secondary_index, set_clash, snapshot, subject, token, token_sweep,
                   lease, decision, sql_setup, subscription, subscriber, parked_event, scheduled_command,
                   plain_search, plain_subject, gesta_table',
        'SELECT ON SEQUENCE event_position, lease_fence, set_registry_code_seq, event_shape_id_seq',
        (SELECT 'EXECUTE ON FUNCTION ' || string_agg(function::regprocedure::text, ', ')
         FROM function_digests(current_schema), gesta_store WHERE functions ? signature)];
    one_right text;
BEGIN
    IF writes THEN
        rights := rights || ARRAY[
            'UPDATE (listened_until, secret_check, previous_check) ON gesta_store',
            'INSERT ON event, imported_event, abandoned_attempt, plain_subject',
            'INSERT, DELETE ON set_constraint, set_secondary_index, set_clash, decision',
            'INSERT, UPDATE ON set_registry, event_shape, snapshot, subject, gesta_table, plain_search',
            'UPDATE ON token_sweep',
            'INSERT, UPDATE, DELETE ON token, lease, subscription, subscriber, parked_event, scheduled_command',
            'USAGE ON SEQUENCE event_position',
            'USAGE, UPDATE ON SEQUENCE lease_fence'];
    END IF;
    FOREACH one_right IN ARRAY rights LOOP
        EXECUTE format('GRANT %s TO %I', one_right, role);
    END LOOP;
END $$;
