-- On one server these do nothing. A distributed store has those of sql/citus/ in their place.

-- To be called before reading events or set rows that must include all that has committed.
CREATE OR REPLACE FUNCTION await_shards()
RETURNS void
LANGUAGE sql
AS 'SELECT NULL::void';

-- To be called before writing events or set rows, with their aggregates' ids and their hashes, or
-- NULL for any.
CREATE OR REPLACE FUNCTION write_shards(keys uuid[] DEFAULT NULL)
RETURNS void
LANGUAGE sql
AS 'SELECT NULL::void';
