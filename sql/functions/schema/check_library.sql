-- Raises an error if the caller's library is older than the store allows, as it is for a process that
-- was running during an upgrade.
CREATE OR REPLACE FUNCTION check_library(library int)
RETURNS void
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
AS $$
DECLARE
    oldest CONSTANT int := (SELECT oldest_library FROM gesta_store);
BEGIN
    IF library < oldest THEN
        RAISE 'schema "%" needs Gesta % or later, but this program has %; upgrade the application',
            current_schema, version_text(oldest), version_text(library) USING ERRCODE = 'GE001';
    END IF;
END $$;
