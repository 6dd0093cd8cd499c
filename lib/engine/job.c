#include "lib/engine/job.h"

#include "domain/base/clock.h"
#include "domain/base/error.h"

#include <libpq-fe.h>
#include <stdlib.h>
#include <string.h>

struct job *job_new(const struct operation *operation)
{
    assert(operation->job_size >= sizeof(struct job));
    struct job *job = malloc(operation->job_size);
    if (!job)
        return NULL;

    /* Not calloc(): most of the size is the error's message, which need not be zeroed. */
    memset(job, 0, offsetof(struct job, error));
    memset(job + 1, 0, operation->job_size - sizeof *job);
    error_clear(&job->error);
    job->operation = operation;
    return job;
}

void job_free(struct job *job)
{
    if (!job)
        return;
    PQclear(job->rows);
    arena_free(&job->arena);
    free(job);
}

bool job_prepare(struct job *job, gesta_id store)
{
    if (job->arena.failed)
        return false;
    return !job->operation->prepare || job->operation->prepare(job, store);
}

void job_fail(struct job *job, const gesta_error *error)
{
    error_copy(&job->error, error);
    job->verdict = VERDICT_FAILED;
}

/* A job goes last when it is new, and near the front when it comes back for another try. */
void queue_insert(struct job_queue *queue, struct job *job)
{
    struct job *next = NULL;
    if (queue->last && queue->last->order > job->order) {
        next = queue->first;
        while (next->order < job->order)
            next = next->next;
    }

    job->next = next;
    job->previous = next ? next->previous : queue->last;
    if (job->previous)
        job->previous->next = job;
    else
        queue->first = job;
    if (next)
        next->previous = job;
    else
        queue->last = job;

    job->stage = JOB_QUEUED;
    queue->count++;
}

void queue_remove(struct job_queue *queue, struct job *job)
{
    assert(job->stage == JOB_QUEUED && queue->count > 0);
    if (job->previous)
        job->previous->next = job->next;
    else
        queue->first = job->next;
    if (job->next)
        job->next->previous = job->previous;
    else
        queue->last = job->previous;
    queue->count--;
}
