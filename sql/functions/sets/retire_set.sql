-- Retires the set of this name, with the handlers of aggregate types that then have no set. Gives
-- whether there was one, or NULL if a commit under way could not be waited for.
CREATE OR REPLACE FUNCTION retire_set(wanted text)
RETURNS boolean
LANGUAGE plpgsql
SET search_path FROM CURRENT
AS $$
BEGIN
    PERFORM be_durable(vouch => false);
    IF NOT lock_sets('{}', ARRAY[wanted]) THEN
        RETURN NULL;
    END IF;
    UPDATE set_registry SET state = 'retired'
    WHERE name = wanted AND kind IN ('constraint', 'index') AND state <> 'retired';
    UPDATE set_registry h SET state = 'retired'
    WHERE kind = 'handler' AND state <> 'retired' AND NOT EXISTS (
        SELECT FROM set_registry s
        WHERE s.aggregate_type = h.aggregate_type AND s.kind IN ('constraint', 'index')
          AND s.state <> 'retired');
    DELETE FROM subscription WHERE name = set_subscription(wanted);
    RETURN EXISTS (SELECT FROM set_registry WHERE name = wanted AND kind IN ('constraint', 'index'));
END $$;
