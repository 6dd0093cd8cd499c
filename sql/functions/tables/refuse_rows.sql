-- For a table that a projection would empty, but whose rows are not known to be its own.
-- `if_unreadable` says whether to take it that there are some, if this role may not look.
CREATE OR REPLACE FUNCTION refuse_rows(wanted text, checked regclass, if_unreadable boolean)
RETURNS void
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
AS $$
BEGIN
    IF checked IS NOT NULL AND coalesce(has_rows(checked), if_unreadable) THEN
        RAISE '% has rows that projection "%" may not have written; empty it, or let them be deleted with `gesta assign % %`',
            table_name(checked), wanted, shell_word(table_name(checked)), shell_word(wanted)
            USING ERRCODE = 'GE001';
    END IF;
END $$;
