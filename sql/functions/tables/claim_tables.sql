-- Makes a projection the owner of the tables that it lists, or raises an error. By `occasion`:
--
--     open   the program opens the store. A projection at flush claims, if the role may write. Any
--            other is only checked within this store, since it may never be run here.
--     start  a worker starts. The claim is left for later if a table is yet to be made.
--     run    the listener is about to be called.
CREATE OR REPLACE FUNCTION claim_tables(
    wanted text, names json, at_flush boolean, skips_history boolean, occasion text,
    given name[] DEFAULT current_schemas(false))
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET lock_timeout = '2s'
AS $$
DECLARE
    only_checks CONSTANT boolean := occasion = 'open' AND NOT at_flush;
    may_record boolean := occasion <> 'open' OR (at_flush AND has_table_privilege('gesta_table', 'INSERT')
                                                 AND current_setting('transaction_read_only') = 'off');
    predates CONSTANT boolean := EXISTS (SELECT FROM subscription WHERE name = wanted AND predates_claims);
    starts_afresh boolean;
    is_sure boolean;
    listed text;
    claimed regclass;
    tables regclass[] := '{}';
    contents text[] := '{}';
    is_own boolean;
BEGIN
    IF NOT predates AND NOT EXISTS (SELECT FROM unclaimed_tables(wanted, names)) THEN
        RETURN;
    END IF;
    IF may_record THEN
        PERFORM lock_tables();
    END IF;
    SELECT NOT at_flush AND coalesce(bool_or(fresh), NOT skips_history) INTO starts_afresh
    FROM subscription WHERE name = wanted;

    FOR listed IN SELECT unclaimed_tables(wanted, names) LOOP
        claimed := resolve_table(listed, given, predates);
        IF claimed IS NULL AND occasion = 'run' THEN
            RAISE 'role % finds no table "%"; make it, or open the store once as its owner to run the setups',
                current_user, listed USING ERRCODE = 'GE001';
        END IF;
        may_record := may_record AND claimed IS NOT NULL;
        CONTINUE WHEN claimed IS NULL;
        is_sure := check_tables(wanted, ARRAY[claimed], in_all_stores => NOT only_checks);
        CONTINUE WHEN only_checks;

        -- Format 1 kept no record of a projection at flush, so a setup's table is taken to be its own.
        is_own := predates OR (at_flush AND EXISTS (
            SELECT FROM gesta_table t WHERE t.name = listed AND t.contents = 'unknown'));
        IF starts_afresh AND NOT is_own THEN
            PERFORM refuse_rows(wanted, claimed, if_unreadable => false);  -- begin_emptying() will look again
        ELSIF NOT is_own THEN
            is_own := is_sure AND has_rows(claimed) IS FALSE;
        END IF;
        tables := tables || claimed;
        contents := contents || CASE WHEN is_own THEN 'own' ELSE 'other' END;
    END LOOP;

    IF may_record THEN
        PERFORM be_durable(vouch => false);
        UPDATE subscription SET predates_claims = false WHERE name = wanted AND predates_claims;
        PERFORM record_table(tables[i], wanted, contents[i]) FROM generate_subscripts(tables, 1) i;
    END IF;
END $$;
