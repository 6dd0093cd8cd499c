-- Gives a stored event another type and data, for `admin encrypt` and `admin mend`. Only the store's
-- owner may. Its aggregate's snapshot goes, since that was made of the old data.
CREATE OR REPLACE FUNCTION rewrite_event(
    of_type text, of_id uuid, at_version bigint, new_type text, new_data json, new_subjects uuid[])
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET enable_seqscan = off
AS $$
BEGIN
    UPDATE event
    SET type = new_type, data = new_data, subjects = new_subjects,
        size = size - octet_length(data::text) + octet_length(new_data::text)
    WHERE aggregate_id = of_id AND aggregate_type = of_type AND version = at_version;
    DELETE FROM snapshot WHERE aggregate_id = of_id AND aggregate_type = of_type;
END $$;
