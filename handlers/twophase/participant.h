/* One store's side of a commit across stores. A job is sent to it and awaited in two steps, so that
 * all stores work on a phase at the same time. */
#ifndef HANDLERS_TWOPHASE_PARTICIPANT_H
#define HANDLERS_TWOPHASE_PARTICIPANT_H

#include "handlers/command/repository.h"

struct participant {
    struct repository *repository;
    gesta_store *store;

    struct completion_queue completions;
    struct job *job;   /* of the current phase; NULL if there is none, or it got no answer */
    gesta_error error; /* why it got no answer, or why its branch has not ended */

    struct job *commit; /* its unit's; NULL while that is being prepared, or if it got no answer */
    bool is_prepared;   /* its branch has yet to be ended */
    bool may_be_prepared; /* its PREPARE has failed, but may have landed or yet land */
};

/* Takes over a job, which is NULL if memory ran out, and does not wait for it. */
void participant_send(struct participant *participant, struct job *job, int64_t deadline_us);

/* Waits for that job. */
void participant_await(struct participant *participant, int64_t deadline_us);

/* Whether it has been answered with success. */
bool participant_has_passed(const struct participant *participant);

/* Frees it, once it has been awaited. */
void participant_drop_job(struct participant *participant);

static inline gesta_unit *participant_unit(const struct participant *participant)
{
    return &participant->repository->unit;
}

#endif
