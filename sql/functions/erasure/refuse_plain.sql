-- Raises an error if destroying the subject's key might leave some of their personal text readable.
CREATE OR REPLACE FUNCTION refuse_plain(who uuid)
RETURNS void
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    cure CONSTANT text := 'run the application''s `admin encrypt` as the store''s owner, and then forget them';
    place text := (SELECT min(name) FROM plain_subject WHERE id = who);
BEGIN
    IF place IS NOT NULL THEN
        RAISE '"%" has personal text of subject % that is stored unencrypted; %', place, who, cure
            USING ERRCODE = 'GE001';
    END IF;

    place := (SELECT min(name) FROM plain_search WHERE NOT is_done);
    IF place IS NOT NULL THEN
        RAISE '"%" has yet to be searched for personal text that is stored unencrypted; unless a program is opening the store now, %',
            place, cure USING ERRCODE = 'GE001';
    END IF;
END $$;
