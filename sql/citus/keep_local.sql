-- Citus would copy each function that follows to every worker, where few are of use.
SET LOCAL citus.enable_ddl_propagation = off;
