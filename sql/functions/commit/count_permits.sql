-- How many permits a batch with this many locks needs: see admit_batch().
CREATE OR REPLACE FUNCTION count_permits(locks int)
RETURNS int
LANGUAGE sql IMMUTABLE
AS $$
    SELECT (locks - 32 /* FREE_LOCKS */ + 128 /* LOCKS_PER_PERMIT */ - 1) / 128 /* LOCKS_PER_PERMIT */
$$;
