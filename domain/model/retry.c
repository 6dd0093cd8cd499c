#include "domain/model/retry.h"

enum {
    SHORTEST_PAUSE_MS = 100,
    LONGEST_PAUSE_MS = 30000
};

int64_t retry_pause_ms(uint32_t first_ms, uint32_t failures)
{
    int64_t pause_ms = first_ms ? first_ms : SHORTEST_PAUSE_MS;
    if (pause_ms >= LONGEST_PAUSE_MS)
        return pause_ms;

    for (uint32_t i = 1; i < failures && pause_ms < LONGEST_PAUSE_MS; i++)
        pause_ms *= 2;
    return pause_ms < LONGEST_PAUSE_MS ? pause_ms : LONGEST_PAUSE_MS;
}

/* Transient failures are not counted, so their pause grows with the time that has passed. */
static int64_t transient_pause_ms(int64_t overdue_ms)
{
    int64_t pause_ms = overdue_ms / 4;
    if (pause_ms < SHORTEST_PAUSE_MS)
        return SHORTEST_PAUSE_MS;
    return pause_ms < LONGEST_PAUSE_MS ? pause_ms : LONGEST_PAUSE_MS;
}

struct retry retry_sent_command(struct failed_try failed)
{
    if (is_refusal(failed.status) && !failed.is_saga_task)
        return (struct retry){.action = RETRY_REFUSED, .attempts = failed.attempts};

    if (is_transient(failed.status))
        return (struct retry){.action = RETRY_LATER,
                              .attempts = failed.attempts,
                              .pause_ms = transient_pause_ms(failed.overdue_ms)};

    uint32_t attempts = failed.attempts + 1;
    return (struct retry){.action = attempts < DEFAULT_ATTEMPTS ? RETRY_LATER : RETRY_PARK,
                          .attempts = attempts,
                          .pause_ms = retry_pause_ms(0, attempts)};
}
