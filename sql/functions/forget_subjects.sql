-- For commit_batch(): overwrites these subjects' keys, and outdates every state that was read before.
CREATE OR REPLACE FUNCTION forget_subjects(ids uuid[])
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    INSERT INTO subject (id, key) SELECT unnest(ids), decode(repeat('00', 72), 'hex')
    ON CONFLICT (id) DO UPDATE SET key = excluded.key;
    UPDATE gesta_store SET erasures = erasures + 1;
END $$;
