-- For the first part of a subscription that starts from the beginning: deletes the rows of the set
-- that it keeps, if any, and lets the other parts begin. Effects that were 'unknown' are cleared, since
-- all its work is about to be done again, and note_effects() will see it this time.
CREATE OR REPLACE FUNCTION restart_subscription(wanted text, set_name text)
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
AS $$
DECLARE
    codes int[] := ARRAY(SELECT code FROM set_registry
                         WHERE name = set_name AND kind <> 'handler' AND state = 'enforced');
BEGIN
    PERFORM await_shards(), write_shards();
    DELETE FROM set_constraint WHERE code = ANY (codes);
    DELETE FROM set_secondary_index WHERE code = ANY (codes);
    DELETE FROM set_clash WHERE code = ANY (codes);
    UPDATE subscription SET fresh = false, effects = nullif(effects, 'unknown') WHERE name = wanted AND fresh;
END $$;
