-- After lock_changes(): puts an application's sets and handlers in force, in place of what they replace,
-- and its secret too. False if another has begun to build something else in their place.
CREATE OR REPLACE FUNCTION enforce_sets(codes int[], secret uuid, previous uuid, has_faults boolean)
RETURNS boolean
LANGUAGE plpgsql
SET search_path FROM CURRENT
AS $$
BEGIN
    PERFORM be_durable(vouch => false);
    PERFORM check_secret(secret, previous);  -- which may have changed during a build
    IF EXISTS (SELECT FROM set_registry WHERE code = ANY (codes) AND state IN ('retired', 'stale')) THEN
        RETURN false;
    END IF;
    -- Workers on eventual sets must show again that they know all their handlers.
    UPDATE subscription SET revision = revision + 1 WHERE name IN (
        SELECT set_subscription(s.name) FROM set_registry s JOIN set_registry new USING (aggregate_type)
        WHERE new.code = ANY (codes) AND new.state = 'building' AND s.kind IN ('constraint', 'index'));
    PERFORM move_subscription(set_subscription(name), NULL, NULL) FROM set_registry
    WHERE code = ANY (codes) AND state = 'building' AND kind <> 'handler' AND NOT is_eventual;
    UPDATE set_registry r SET state = 'retired'
    FROM set_registry new
    WHERE new.code = ANY (codes) AND new.state = 'building'
      AND r.code <> ALL (codes) AND r.state IN ('enforced', 'stale')
      AND CASE WHEN r.kind = 'handler'
               THEN r.aggregate_type = new.aggregate_type AND (new.kind <> 'handler' OR r.name = new.name)
               ELSE r.kind <> 'shape' AND new.kind <> 'handler' AND r.name = new.name
                    AND r.generation <> new.generation END;
    UPDATE set_registry SET state = 'enforced', was_enforced = true, had_faults = has_faults
    WHERE code = ANY (codes) AND state = 'building';
    UPDATE gesta_store SET secret_check = secret, previous_check = secret_check
    WHERE secret_check <> secret;
    RETURN true;
END $$;
