/* gesta_flush_together(): one open unit from each store, committed as one. */
#include "handlers/twophase/commit.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"
#include "domain/unit/failure.h"

/* The store's place among the coordinator's, or their count. */
static size_t place_of(const gesta_coordinator *coordinator, const gesta_store *store)
{
    size_t place = 0;
    while (place < coordinator->count && coordinator->stores[place] != store)
        place++;
    return place;
}

/* False unless the units are open, and each is from another of the coordinator's stores. */
static bool find_repositories(const gesta_coordinator *coordinator, gesta_unit *const *units,
                              size_t count, struct repository **repositories)
{
    bool is_taken[GESTA_MAX_STORES] = {0};
    for (size_t i = 0; i < count; i++) {
        struct repository *repository = repository_of(units[i]);
        if (!repository || repository->unit.finished || repository->loader.transaction)
            return false;

        size_t place = place_of(coordinator, repository->loader.store);
        if (place == coordinator->count || is_taken[place])
            return false;
        is_taken[place] = true;
        repositories[i] = repository;
    }
    return true;
}

gesta_status gesta_flush_together(gesta_coordinator *coordinator, gesta_unit *const *units,
                                  size_t count, gesta_error *error)
{
    struct repository *repositories[GESTA_MAX_STORES];
    if (!find_repositories(coordinator, units, count, repositories))
        return error_set(
            error, GESTA_MISUSE,
            "each unit must come from gesta_unit_open() on another of the coordinator's "
            "stores, outside any transaction, and not have been flushed");
    if (!count)
        return error_clear(error);

    int64_t since_us = time_monotonic_us();
    for (size_t i = 0; i < count; i++)
        unit_finish(units[i]);
    gesta_status status = coordinator_commit(coordinator, repositories, count, error);

    for (size_t i = 0; i < count; i++) {
        stats_write(&repositories[i]->loader.store->stats, &units[i]->error, since_us);
        failure_hand_over(units[i], repositories[i]->failures);
    }
    return status;
}
