-- Fails if row-level security may hide rows of a projection's table from this role. A reset or a
-- rebuild would leave those rows behind, and then apply their events to them again.
CREATE OR REPLACE FUNCTION forbid_hidden_rows(wanted regclass)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    may_have_rows CONSTANT boolean := pg_relation_size(wanted) > 0
        OR EXISTS (SELECT FROM pg_partition_tree(wanted) WHERE pg_relation_size(relid) > 0);
    may_delete_all boolean;
BEGIN
    IF NOT row_security_active(wanted) OR NOT may_have_rows THEN
        RETURN;
    END IF;

    -- A row passes if one permissive policy lets it, and all restrictive ones do.
    SELECT bool_or(polpermissive AND passes_all) AND bool_and(polpermissive OR passes_all)
    INTO may_delete_all
    FROM (SELECT polpermissive, pg_get_expr(polqual, polrelid) IS NOT DISTINCT FROM 'true' AS passes_all
          FROM pg_policy
          WHERE polrelid = wanted AND polcmd IN ('*', 'd')
            AND EXISTS (SELECT FROM unnest(polroles) role
                        WHERE CASE role WHEN 0 THEN true ELSE pg_has_role(role, 'USAGE') END)) policies;
    IF may_delete_all IS NOT TRUE THEN
        RAISE 'row-level security may hide rows of % from role %, so it cannot be emptied; give the role a policy with USING (true)',
            wanted, current_user USING ERRCODE = 'insufficient_privilege';
    END IF;
END $$;
