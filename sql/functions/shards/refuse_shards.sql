-- Raises an error if the store is distributed, for work that cannot be done there.
CREATE OR REPLACE FUNCTION refuse_shards(work text, cure text)
RETURNS void
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    IF (SELECT distributed FROM gesta_store) THEN
        RAISE 'a store on Citus cannot %; %', work, cure USING ERRCODE = 'GE001';
    END IF;
END $$;
