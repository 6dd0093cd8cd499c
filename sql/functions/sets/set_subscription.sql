-- The name of the subscription that keeps an eventual set. domain/model/subscription.c gives the same.
CREATE OR REPLACE FUNCTION set_subscription(set_name text)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT 'set:' || set_name
$$;
