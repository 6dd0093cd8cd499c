-- For whoever changes events of these aggregate types without keeping their sets, in the same
-- transaction. The sets can then be neither read nor written until a program has built them again.
-- False if a commit under way could not be waited for.
CREATE OR REPLACE FUNCTION outdate_sets(types text[])
RETURNS boolean
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET lock_timeout = '100ms'
AS $$
BEGIN
    PERFORM join_writers(types);
    IF EXISTS (SELECT FROM set_registry WHERE state = 'enforced' AND kind IN ('constraint', 'index')
                                          AND aggregate_type = ANY (types)) THEN
        IF NOT lock_sets(types, ARRAY(SELECT name FROM set_registry
                                      WHERE state = 'enforced' AND kind IN ('constraint', 'index')
                                        AND aggregate_type = ANY (types))) THEN
            RETURN false;
        END IF;
        UPDATE set_registry SET state = 'stale'
        WHERE state = 'enforced' AND kind IN ('constraint', 'index') AND name IN (
            SELECT name FROM set_registry WHERE state = 'enforced' AND kind IN ('constraint', 'index')
                                            AND aggregate_type = ANY (types));
    END IF;
    RETURN true;
END $$;
