-- To be called after deleting rows of set_constraint: gives each of these keys that is free to one of
-- the aggregates that wait for it in set_clash. Nobody else sees the key free, since this is the same
-- transaction.
CREATE OR REPLACE FUNCTION pass_keys(freed uuid[])
RETURNS void
LANGUAGE plpgsql
SET jit = off
AS $$
DECLARE
    key uuid;
    heir set_clash;
BEGIN
    -- In a set that is being built, settle_clashes() does this instead.
    FOREACH key IN ARRAY ARRAY(
        SELECT DISTINCT hash FROM find_waiting(freed)
        WHERE code = ANY (ARRAY(SELECT code FROM set_registry WHERE state = 'enforced')))
    LOOP
        -- Workers on an eventual set hold no lock on the key, so a waiter may give it up meanwhile.
        WHILE NOT EXISTS (SELECT FROM set_constraint WHERE hash = key) LOOP
            SELECT * INTO heir FROM find_waiting(ARRAY[key]) ORDER BY aggregate_id LIMIT 1;
            EXIT WHEN NOT FOUND;

            DELETE FROM set_clash WHERE (code, aggregate_id, hash) = (heir.code, heir.aggregate_id, key);
            IF FOUND THEN
                INSERT INTO set_constraint (hash, aggregate_id, code)
                VALUES (key, heir.aggregate_id, heir.code);
            END IF;
        END LOOP;
    END LOOP;
END $$;
