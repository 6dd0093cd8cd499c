-- Answers look-ups, for a read and again for the check at commit. By kind, the answer is
--
--     1 owner    the holder's code and id, or nothing
--     2 count    a bigint
--     3 members  their ids, one after another
--     4 token    its request, then any reply's type, a newline and its JSON; or nothing; or one byte
--                if it has expired
--     5 lease    the fence of the grant that holds it, or nothing
--     6 subject  its id and its wrapped key, or nothing; `after` is the check of the caller's secret
--     7 holders  of a subject's data, as find_holders() gives them: each one's id, type and a NUL
--
-- in binary, or NULL if the set is no longer enforced or the store is not the caller's, whose
-- hashes would then mean nothing. Rows come in no order. It runs under its callers' settings.
CREATE OR REPLACE FUNCTION lookup(
    store uuid, kinds int[], codes int[], hashes uuid[], afters uuid[], limits int[])
RETURNS TABLE (item int, answer bytea)
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    nil CONSTANT uuid := '00000000-0000-0000-0000-000000000000';
BEGIN
    IF kinds && ARRAY[1 /* LOOKUP_OWNER */, 2 /* LOOKUP_COUNT */, 3 /* LOOKUP_MEMBERS */] THEN
        RETURN QUERY
        SELECT l.item,
               CASE WHEN l.code <> ALL (ARRAY(SELECT r.code FROM set_registry r
                                              WHERE r.state = 'enforced'
                                                AND store = (SELECT id FROM gesta_store)))
                    THEN NULL
                    WHEN l.kind = 1 /* LOOKUP_OWNER */ THEN coalesce(
                        (SELECT int4send(c.code) || uuid_send(c.aggregate_id)
                         FROM set_constraint c WHERE c.hash = l.hash), '')
                    WHEN l.kind = 2 /* LOOKUP_COUNT */ THEN
                        (SELECT int8send(count(*)) FROM set_secondary_index i WHERE i.hash = l.hash)
                    ELSE coalesce(
                        (SELECT string_agg(uuid_send(page.aggregate_id), '')
                         FROM (SELECT i.aggregate_id FROM set_secondary_index i
                               WHERE i.hash = l.hash AND i.aggregate_id > coalesce(l.after, nil)
                               ORDER BY i.aggregate_id LIMIT l.most) page), '')
               END
        FROM (SELECT generate_series(1, cardinality(kinds)) AS item, unnest(kinds) AS kind,
                     unnest(codes) AS code, unnest(hashes) AS hash, unnest(afters) AS after,
                     unnest(limits) AS most) l
        WHERE l.kind <= 3 /* LOOKUP_MEMBERS */;
    END IF;
    IF 4 /* LOOKUP_TOKEN */ = ANY (kinds) THEN
        -- A repeat is told that its command succeeded, which must hold after a failover.
        IF current_setting('synchronous_standby_names') <> '' THEN
            PERFORM be_durable(vouch => true)
            FROM unnest(array_positions(kinds, 4 /* LOOKUP_TOKEN */)) i
            WHERE (SELECT true FROM token t WHERE t.hash = hashes[i]) LIMIT 1;
        END IF;
        RETURN QUERY
        SELECT i, coalesce(
            (SELECT CASE WHEN t.expires_at <= clock_timestamp() THEN boolsend(false)
                         ELSE uuid_send(t.request)
                              || coalesce(convert_to(t.reply_type || chr(10) || t.reply, 'UTF8'), '')
                    END
             FROM token t WHERE t.hash = hashes[i]), '')
        FROM unnest(array_positions(kinds, 4 /* LOOKUP_TOKEN */)) i;
    END IF;
    IF 5 /* LOOKUP_LEASE */ = ANY (kinds) THEN
        RETURN QUERY
        SELECT i, coalesce((SELECT int8send(l.fence) FROM lease l
                            WHERE l.hash = hashes[i] AND l.expires_at > clock_timestamp()), '')
        FROM unnest(array_positions(kinds, 5 /* LOOKUP_LEASE */)) i;
    END IF;
    IF 6 /* LOOKUP_SUBJECT */ = ANY (kinds) THEN
        RETURN QUERY
        SELECT i, CASE WHEN afters[i] = (SELECT secret_check FROM gesta_store) THEN coalesce(
            (SELECT uuid_send(s.id) || s.key FROM subject s WHERE s.id = hashes[i]), '') END
        FROM unnest(array_positions(kinds, 6 /* LOOKUP_SUBJECT */)) i;
    END IF;
    IF 7 /* LOOKUP_HOLDERS */ = ANY (kinds) THEN
        RETURN QUERY
        SELECT i, coalesce(
            (SELECT string_agg(uuid_send(h.id) || convert_to(h.type, 'UTF8') || decode('00', 'hex'), ''
                               ORDER BY h.id, h.type COLLATE "C")
             FROM find_holders(hashes[i]) h), '')
        FROM unnest(array_positions(kinds, 7 /* LOOKUP_HOLDERS */)) i;
    END IF;
END $$;
