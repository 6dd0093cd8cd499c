-- What `gesta status` shows: see docs/cli.md. Lists of trouble hold the first `most`. Positions are
-- strings, since JSON's readers round large numbers.
CREATE OR REPLACE FUNCTION status(most int)
RETURNS json
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET timezone = 'UTC'
SET jit = off
AS $$
DECLARE
    settled CONSTANT bigint := horizon();
    last CONSTANT bigint := coalesce((SELECT max(position) FROM event), 0);
    overdue CONSTANT timestamptz := now() - interval '5 s';
BEGIN
    RETURN json_build_object(
        'position', last::text,
        'horizon', least(settled, last)::text,
        'holding_horizon', ARRAY(
            SELECT json_build_object(
                'pid', l.pid, 'application', a.application_name, 'user', coalesce(a.usename, p.owner),
                'prepared', p.gid, 'since', coalesce(a.xact_start, p.prepared))
            FROM pg_locks l
            LEFT JOIN pg_stat_activity a ON a.pid = l.pid
            LEFT JOIN pg_prepared_xacts p ON l.pid IS NULL AND p.transaction IN (
                SELECT transactionid FROM pg_locks x WHERE x.virtualtransaction = l.virtualtransaction)
            WHERE l.locktype = 'advisory' AND l.objsubid = 2 AND l.classid = 'event_position'::regclass
              AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
            ORDER BY coalesce(a.xact_start, p.prepared) LIMIT most),
        'in_doubt', ARRAY(
            SELECT json_build_object(
                'id', d.id, 'since', d.since, 'decider', d.decider,
                'decision', CASE WHEN d.decider <> (SELECT id FROM gesta_store) THEN 'elsewhere'
                                 WHEN x.id IS NULL THEN 'none'
                                 WHEN x.stores IS NULL THEN 'abort' ELSE 'commit' END)
            FROM in_doubt() d LEFT JOIN decision x ON x.id = d.id ORDER BY d.since LIMIT most),
        'subscriptions', ARRAY(
            SELECT json_build_object(
                'name', s.name, 'part', s.part, 'owner', l.owner, 'position', s.position::text,
                'lag', greatest(0, last - s.position),
                'lag_ms', (1000 * extract(epoch FROM age_after(s.position)))::bigint,
                'state', CASE WHEN s.stopped THEN 'stopped' WHEN l.name IS NULL THEN 'unattended'
                              WHEN s.error IS NOT NULL THEN 'failing' ELSE 'running' END,
                'stopped', s.stopped, 'attempts', s.attempts, 'error', s.error,
                'effects', s.effects)
            FROM subscription s
            LEFT JOIN lease l ON l.name = format('subscription:%s/%s', s.name, s.part) AND l.expires_at > now()
            ORDER BY s.name, s.part),
        'set_fault_count', count_set_faults(NULL),
        'set_faults', show_set_faults(most),
        'parked_event_count', (SELECT count(*) FROM parked_event),
        'parked_events', ARRAY(
            SELECT json_build_object(
                'subscription', subscription, 'source', aggregate_type, 'subject', aggregate_id,
                'aggregateversion', version::text, 'since', parked_at, 'error', error)
            FROM parked_event ORDER BY parked_at LIMIT most),
        'stuck_saga_count',
        (SELECT count(*) FROM scheduled_command WHERE state = 'parked' AND saga_of(type) IS NOT NULL),
        'stuck_sagas', ARRAY(
            SELECT json_build_object('saga', saga_of(type), 'id', command ->> 'saga',
                                     'step', command ->> 'step', 'error', message)
            FROM scheduled_command WHERE state = 'parked' AND saga_of(type) IS NOT NULL
            ORDER BY due_at LIMIT most),
        'parked_command_count',
        (SELECT count(*) FROM scheduled_command WHERE state = 'parked' AND saga_of(type) IS NULL),
        'parked_commands', ARRAY(
            SELECT json_build_object('id', id, 'type', type, 'name', name, 'due', due_at, 'error', message)
            FROM scheduled_command WHERE state = 'parked' AND saga_of(type) IS NULL
            ORDER BY due_at LIMIT most),
        'overdue_command_count',
        (SELECT count(*) FROM scheduled_command WHERE state = 'waiting' AND due_at < overdue),
        'overdue_commands', ARRAY(
            SELECT json_build_object('id', id, 'type', type, 'name', name, 'due', due_at, 'error', message)
            FROM scheduled_command WHERE state = 'waiting' AND due_at < overdue
            ORDER BY due_at LIMIT most));
END $$;
