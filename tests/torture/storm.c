/* A storm of cancels, as from an operator's script or a watchdog. It runs on the server, so as to
 * be dense enough to hit the moment between a commit and its answer. It spares most
 * other statements, or few transactions would get as far as their commit. */
#include "tests/support/test.h"
#include "tests/torture/rig.h"

PGconn *storm_start(struct server *server, int milliseconds)
{
    PGconn *storm = db_connect(&server->db);
    assert_true(PQsendQuery(
        storm,
        text_of("SET client_min_messages = error;" /* some will have gone meanwhile */
                "DO $$ BEGIN"
                "  WHILE clock_timestamp() < now() + interval '%d ms' LOOP"
                "    PERFORM pg_stat_clear_snapshot(), pg_sleep(0.001);"
                "    PERFORM pg_cancel_backend(pid) FROM pg_stat_activity"
                "    WHERE backend_type = 'client backend' AND pid NOT IN (pg_backend_pid(), %d)"
                "      AND (random() < 0.05 OR state = 'active' AND query ~ '^(COMMIT|PREPARE)');"
                "  END LOOP;"
                "END $$",
                milliseconds, PQbackendPID(server->db.admin))));
    return storm;
}

void storm_await(PGconn *storm)
{
    PGresult *result = PQgetResult(storm);
    const char *failure = text_of("%s", PQresultErrorMessage(result));
    PQclear(result);
    PQfinish(storm);
    assert_string_equal(failure, "");
}
