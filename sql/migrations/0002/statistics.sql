-- Version 2: no statistics on columns that could give a forgotten subject's data back.
--
-- ANALYZE copies sample values into pg_statistic, where no erasure reaches them. A subject's key
-- found there decrypts all of their data, and the hash of a key or a command confirms a guess at it.
-- Columns of type json need nothing, since ANALYZE keeps no values of a type that has no equality.
DO $$
DECLARE
    target record;
BEGIN
    IF current_setting('gesta.installed')::int >= 2 THEN
        RETURN;
    END IF;

    FOR target IN
        SELECT a.attrelid::regclass AS relation, a.attname, a.atttypid::regtype AS type
        FROM (VALUES ('subject', 'key'), ('set_constraint', 'hash'), ('set_secondary_index', 'hash'),
                     ('set_clash', 'hash'), ('token', 'hash'), ('token', 'request'),
                     ('lease', 'hash'), ('lease', 'name'), ('subscription', 'error'),
                     ('parked_event', 'error'), ('scheduled_command', 'name'),
                     ('scheduled_command', 'message')) c (relation, name)
        JOIN pg_attribute a ON a.attrelid = c.relation::regclass AND a.attname = c.name
        WHERE NOT (c.relation IN ('set_constraint', 'set_secondary_index')
                   AND (SELECT distributed FROM gesta_store))
    LOOP
        -- The target of 0 stops new samples, and a dump carries it along. Changing a column to the
        -- type that it has deletes the old ones, needs no superuser, and rewrites no table or index.
        EXECUTE format('ALTER TABLE %1$s ALTER %2$I TYPE %3$s, ALTER %2$I SET STATISTICS 0',
                       target.relation, target.attname, target.type);
    END LOOP;
END $$;
