-- After a build of an eventual set: has the subscription that keeps it go on from that position.
CREATE OR REPLACE FUNCTION move_set_subscription(set_name text, reached bigint)
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
AS $$
BEGIN
    PERFORM subscribe(set_subscription(set_name), 1, false);
    PERFORM move_subscription(set_subscription(set_name), reached, NULL);
END $$;
