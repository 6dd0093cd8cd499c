-- Gives a sent command other JSON, for `admin encrypt`, unless a worker has dropped that meanwhile.
CREATE OR REPLACE FUNCTION rewrite_command(of_id uuid, body json)
RETURNS void
LANGUAGE sql
SET search_path FROM CURRENT
AS $$
    UPDATE scheduled_command SET command = body WHERE id = of_id AND command IS NOT NULL
$$;
