-- The first statement of each of a subscription's commits. It gives a row only if nothing has
-- changed the checkpoint since `seen`: no reset, and no earlier try of this same commit.
CREATE OR REPLACE FUNCTION save_checkpoint(
    wanted text, number int, seen bigint, reached bigint, reached_id uuid, tries int, failure text,
    stops boolean)
RETURNS SETOF boolean
LANGUAGE plpgsql
SET search_path FROM CURRENT
AS $$
BEGIN
    RETURN QUERY
    UPDATE subscription
    SET revision = seen + 1, position = reached, event_id = reached_id, attempts = tries,
        error = failure, stopped = stops
    WHERE (name, part, revision) = (wanted, number, seen)
    RETURNING true;
END $$;
