-- Acquires, renews and releases leases, and gives a row for each request, in order. Its
-- fence is that of the grant, 0 if the request is refused, or NULL if it should be made again. It
-- is -1 for a lease that looks free, but has an uncommitted write, renewal or grant.
--
-- A commit under a lease holds its lock shared, as do renewals and releases. So it cannot pass to
-- another holder between their check and their commit. The clock is read after the lock.
CREATE OR REPLACE FUNCTION lease_batch(
    library int, actions int[], hashes uuid[], locks bigint[], names text[], owners text[],
    fences bigint[], ttls_ms bigint[], requests uuid[])
RETURNS TABLE (granted bigint, holder text)
LANGUAGE plpgsql
SET search_path FROM CURRENT
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
SET lock_timeout = '100ms'
AS $$
BEGIN
    PERFORM check_library(library);
    PERFORM be_durable(false);
    FOR i IN 1 .. cardinality(actions) LOOP
        IF actions[i] = 1 /* LEASE_ACQUIRE */ THEN
            -- Without the lock, so that waiters do not disturb the holder. A request that is sent
            -- again, because its answer was lost, finds its own grant.
            SELECT CASE WHEN request = requests[i] THEN fence ELSE 0 END, owner INTO granted, holder
            FROM lease WHERE hash = hashes[i] AND expires_at > clock_timestamp();
            IF granted > 0 THEN
                PERFORM be_durable(vouch => true);
            ELSIF NOT FOUND AND NOT pg_try_advisory_xact_lock(locks[i]) THEN
                granted := -1;
            ELSIF NOT FOUND THEN
                INSERT INTO lease AS l (hash, name, owner, request, fence, expires_at)
                VALUES (hashes[i], names[i], owners[i], requests[i], next_fence(),
                        clock_timestamp() + ttls_ms[i] * interval '1 ms')
                ON CONFLICT (hash) DO UPDATE
                SET owner = excluded.owner, request = excluded.request, fence = excluded.fence,
                    expires_at = excluded.expires_at
                WHERE l.expires_at <= clock_timestamp()
                RETURNING fence INTO granted;
            END IF;
        ELSIF NOT pg_try_advisory_xact_lock_shared(locks[i]) THEN
            granted := NULL;
        ELSIF actions[i] = 2 /* LEASE_RENEW */ THEN
            UPDATE lease
            SET expires_at = greatest(expires_at, clock_timestamp() + ttls_ms[i] * interval '1 ms')
            WHERE hash = hashes[i] AND fence = fences[i] AND expires_at > clock_timestamp();
            granted := CASE WHEN FOUND THEN fences[i] ELSE 0 END;
        ELSIF actions[i] = 3 /* LEASE_RELEASE */ THEN
            DELETE FROM lease WHERE hash = hashes[i] AND fence = fences[i]
            RETURNING CASE WHEN expires_at > clock_timestamp() THEN fence END INTO granted;
            granted := coalesce(granted, 0);
        END IF;
        RETURN NEXT;
    END LOOP;
END $$;
