-- After rewrite_event() has changed what an aggregate reads as: its keys may no longer be those that
-- it wants. With `who`, the change is that a forgotten subject's text has gone. The aggregate, whose
-- lock the caller holds, then gets an event to say so, which outdates every cached state; and since
-- that adds no keys, one that holds none is right as it is.
CREATE OR REPLACE FUNCTION note_rewrite(of_type text, of_id uuid, who uuid)
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET jit = off
AS $$
DECLARE
    codes CONSTANT int[] := ARRAY(
        SELECT code FROM set_registry WHERE aggregate_type = of_type AND state = 'enforced');
BEGIN
    IF who IS NULL
       OR EXISTS (SELECT FROM set_constraint WHERE code = ANY (codes) AND aggregate_id = of_id)
       OR EXISTS (SELECT FROM set_secondary_index WHERE code = ANY (codes) AND aggregate_id = of_id) THEN
        IF NOT outdate_sets(ARRAY[of_type]) THEN
            RAISE 'a commit under way holds the sets' USING ERRCODE = 'lock_not_available';
        END IF;
    END IF;

    -- A build that was cut short may have passed the aggregate.
    UPDATE set_registry SET state = 'retired' WHERE aggregate_type = of_type AND state = 'building';

    IF who IS NOT NULL THEN
        PERFORM join_writers(ARRAY[of_type]);
        PERFORM append_erasure(who, ARRAY[of_type], ARRAY[of_id], format('{"subject":"%s"}', who),
                               NULL, NULL, NULL);
    END IF;
END $$;
