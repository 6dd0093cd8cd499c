#!/usr/bin/env bash
# with_server.sh GESTA COMMAND...: runs a test with a PostgreSQL server to itself, so that tests can
# run side by side although some take all of a server's connections or change its settings.
#
# The servers' data is kept in the folder GESTA_TEST_SERVERS, and a test takes the first that is
# free: making one costs more than most tests do. Without that variable, the test runs on the server
# that GESTA_DSN names, which is right only for one test at a time.
set -euo pipefail
gesta=$1
shift
[[ -n ${GESTA_TEST_SERVERS-} ]] || exec "$@"

number=0
while exec {lock}>"$GESTA_TEST_SERVERS/$number.lock" && ! flock --nonblock "$lock"; do
    exec {lock}>&-
    ((++number))
done
"$gesta" dev --data "$GESTA_TEST_SERVERS/$number" -- "$@" {lock}>&-
