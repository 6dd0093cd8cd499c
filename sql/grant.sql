-- Gives a role what an application needs of an installed store, and no right to change its schema
-- or to alter an event. Run it as the store's owner:
--
--     psql -f grant.sql -v role=NAME [-v schema=NAME]
\set ON_ERROR_STOP on
\if :{?schema}
\else
\set schema gesta
\endif
BEGIN;
SET LOCAL search_path = :"schema";
GRANT USAGE ON SCHEMA :"schema" TO :"role";
GRANT SELECT, UPDATE (listened_until, secret_check, previous_check, erasures) ON gesta_store TO :"role";
GRANT SELECT, INSERT ON event, imported_event, abandoned_attempt TO :"role";
GRANT SELECT, INSERT, DELETE ON set_constraint, set_secondary_index, set_clash, decision TO :"role";
GRANT SELECT, INSERT, UPDATE ON set_registry, event_shape, snapshot, subject TO :"role";
GRANT SELECT ON sql_setup TO :"role";
GRANT SELECT, UPDATE ON token_sweep TO :"role";
GRANT SELECT, INSERT, UPDATE, DELETE
    ON token, lease, subscription, subscriber, parked_event, scheduled_command TO :"role";
GRANT SELECT, USAGE ON SEQUENCE event_position, lease_fence TO :"role";
COMMIT;
