-- Whether a set that is wanted can have its keys among those of a row of the same name.
CREATE OR REPLACE FUNCTION set_may_share_keys(present set_registry, wanted set_registry)
RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT (present.state, present.kind, wanted.kind) = ('enforced', 'constraint', 'constraint')
       AND (present.definition, present.secret_check) = (wanted.definition, wanted.secret_check)
$$;
