-- Gives a role what an application needs of an installed store, and no right to change its schema
-- or to alter an event. With read_only, the role can only look. Run it as the store's owner:
--
--     psql -f grant.sql -v role=NAME [-v schema=NAME] [-v read_only=on]
\set ON_ERROR_STOP on
\if :{?schema}
\else
\set schema gesta
\endif
\if :{?read_only}
\else
\set read_only off
\endif
SELECT :"schema".grant_rights(:'role', writes => NOT :'read_only'::boolean) AS granted \gset
