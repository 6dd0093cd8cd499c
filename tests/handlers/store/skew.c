/* A client whose clock is wrong. This program is linked with --wrap=clock_gettime. */
#include "tests/handlers/command/lease.h"

#include <stdatomic.h>
#include <time.h>

static _Atomic time_t skew_s;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
__typeof__(clock_gettime) __real_clock_gettime, __wrap_clock_gettime;
int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    int failed = __real_clock_gettime(clock, now);
    now->tv_sec += clock == CLOCK_REALTIME ? skew_s : 0;
    return failed;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static gesta_status tell_time(gesta_unit *unit, void *now)
{
    *(gesta_time *)now = gesta_now(unit);
    return GESTA_OK;
}

static void clients_hours_apart_agree_on_a_lease_and_on_the_time_of_events(void **state)
{
    struct fixture *fixture = *state;
    gesta_time times[2];
    gesta_lease lease = {.name = "job", .ttl_ms = HOUR_MS};
    for (size_t i = 0; i < COUNT(times); i++) {
        skew_s = i ? 7200 : -7200;
        assert_runs(fixture, SCRIPT(tell_time, &times[i]));
        assert_string_equal(acquire(fixture, &lease, 0), i ? "Busy" : "Ok");
        assert_string_equal(renew(fixture, &lease), "Ok");
        assert_int_equal(minutes_left(fixture), 60);
        assert_string_equal(run_with(fixture, UNDER(lease), PAY(0, 1, 1)), "Ok");
    }
    assert_true(times[1].unix_us - times[0].unix_us > 3000LL * HOUR_MS);
    assert_int_equal(db_number(fixture->db, "SELECT count(*) FROM gesta.event "
                                            "WHERE now() - recorded_at BETWEEN '0' AND '30 min'"),
                     2);
    skew_s = -7200;
    expire(fixture);
    assert_string_equal(run_with(fixture, UNDER(lease), PAY(0, 1, 1)), gesta_lease_lost.name);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(clients_hours_apart_agree_on_a_lease_and_on_the_time_of_events),
    };
    return RUN_FIXTURE_TESTS(tests);
}
