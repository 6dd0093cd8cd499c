-- For a raw import: a subscription that has effects beyond its tables, or NULL. The store does not
-- know which events it wants, so it is taken to want all.
CREATE OR REPLACE FUNCTION acting_subscription()
RETURNS text
LANGUAGE sql STABLE
SET search_path FROM CURRENT
AS $$
    SELECT min(name) FROM subscription WHERE effects IS NOT NULL AND name NOT LIKE 'set:%'
$$;
