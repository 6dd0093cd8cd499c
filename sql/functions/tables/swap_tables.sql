-- Given the result of shadow_tables(), shuts out the tables' writers or, with `copy`, replaces their
-- rows by those of the copies. Readers are never held up, and grants, views and keys stay.
CREATE OR REPLACE FUNCTION swap_tables(library int, full_names json, copy boolean)
RETURNS void
LANGUAGE plpgsql
SET lock_timeout = '10s'
AS $$
DECLARE
    last CONSTANT int := json_array_length(full_names) - 1;
    live regclass;
    columns text;
    counter text;
BEGIN
    PERFORM check_library(library);
    FOR i IN REVERSE last .. 0 LOOP
        EXECUTE format(CASE WHEN copy THEN 'DELETE FROM %s' ELSE 'LOCK %s IN EXCLUSIVE MODE' END,
                       full_names ->> i);
    END LOOP;
    FOR i IN 0 .. CASE WHEN copy THEN last ELSE -1 END LOOP
        live := full_names ->> i;
        SELECT string_agg(quote_ident(attname), ', ') INTO columns
        FROM pg_attribute WHERE attrelid = live AND attnum > 0 AND NOT attisdropped AND attgenerated = '';
        EXECUTE format('INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %2$s FROM ONLY pg_temp.%I',
                       full_names ->> i, columns, (SELECT relname FROM pg_class WHERE oid = live));
        -- The copy's serial and identity columns have drawn from sequences of their own.
        FOR counter IN SELECT attname FROM pg_attribute
                       WHERE attrelid = live AND (atthasdef OR attidentity <> '') LOOP
            CONTINUE WHEN pg_get_serial_sequence(full_names ->> i, counter) IS NULL;
            EXECUTE format('SELECT setval($1, greatest(max(%I), nextval($1))) FROM %s', counter,
                           full_names ->> i)
            USING pg_get_serial_sequence(full_names ->> i, counter)::regclass;
        END LOOP;
    END LOOP;
END $$;
