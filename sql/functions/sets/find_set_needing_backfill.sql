-- Describes a declaration that is new or changed, and that an event after this position would
-- affect; or gives NULL.
CREATE OR REPLACE FUNCTION find_set_needing_backfill(wanted set_registry[], declared jsonb, after bigint)
RETURNS text
LANGUAGE plpgsql
AS $$
DECLARE
    item set_registry;
    types text[];
    events text[];
BEGIN
    FOR i IN 1 .. cardinality(wanted) LOOP
        item := wanted[i];
        CONTINUE WHEN item.code IS NOT NULL;
        -- A set's name is shared by all aggregate types, so its definition must be too.
        types := item.aggregate_type || ARRAY(
            SELECT r.aggregate_type FROM set_registry r
            WHERE item.kind <> 'handler' AND r.kind IN ('constraint', 'index') AND r.name = item.name
              AND r.state IN ('enforced', 'stale') AND NOT set_may_share_keys(r, item));
        events := ARRAY(SELECT jsonb_array_elements_text(declared -> i - 1 -> 'events'));
        IF EXISTS (SELECT 1 FROM event e
                   WHERE e.position > after AND e.aggregate_type = ANY (types)
                     AND (item.kind <> 'handler' OR e.type = ANY (events))) THEN
            RETURN format('%s "%s" is new or changed',
                          CASE item.kind WHEN 'handler' THEN 'the handling of' ELSE item.kind END,
                          item.name);
        END IF;
    END LOOP;
    RETURN NULL;
END $$;
