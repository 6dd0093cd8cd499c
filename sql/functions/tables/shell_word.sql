-- A name as one word of a command that a message suggests, so that it can be pasted into a shell.
CREATE OR REPLACE FUNCTION shell_word(word text)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE WHEN word ~ '^[\w.:/-]+$' THEN word
                ELSE '''' || replace(word, '''', '''"''"''') || '''' END
$$;
