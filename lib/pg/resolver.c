/* getaddrinfo() runs on a thread of its own. If the caller gives up, that thread goes on until the
 * resolver's own timeout, and then frees what the two shared. */
#include "lib/pg/resolver.h"

#include "domain/base/error.h"
#include "lib/os/thread.h"
#include "lib/pg/connect.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct lookup {
    atomic_bool has_one_finished; /* the thread its work, or the caller its wait; the other frees */
    int done_fd;
    int failure;
    struct addrinfo *found;
    char name[];
};

static void lookup_free(struct lookup *lookup)
{
    if (lookup->found)
        freeaddrinfo(lookup->found);
    if (lookup->done_fd >= 0)
        close(lookup->done_fd);
    free(lookup);
}

static void *resolve(void *context)
{
    struct lookup *lookup = context;
    lookup->failure = getaddrinfo(lookup->name, NULL,
                                  &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &lookup->found);
    if (atomic_exchange(&lookup->has_one_finished, true))
        lookup_free(lookup);
    else
        eventfd_write(lookup->done_fd, 1);
    return NULL;
}

static gesta_status fail(const char *name, const char *cause, gesta_error *error)
{
    return error_set(error, GESTA_UNAVAILABLE,
                     "cannot connect: could not translate host name \"%s\" to address: %s", name,
                     cause);
}

gesta_status lookup_run(const struct connection *connection, const char *name, int64_t deadline_us,
                        struct addrinfo **found, gesta_error *error)
{
    size_t size = strlen(name) + 1;
    struct lookup *lookup = calloc(1, sizeof *lookup + size);
    if (!lookup)
        return error_no_memory(error);
    memcpy(lookup->name, name, size);

    pthread_t thread;
    lookup->done_fd = eventfd(0, EFD_CLOEXEC);
    if (lookup->done_fd < 0 || thread_start(&thread, resolve, lookup)) {
        lookup_free(lookup);
        return fail(name, "the process has no thread or file descriptor to spare", error);
    }

    connection_await_other(connection, lookup->done_fd, deadline_us);
    if (!atomic_exchange(&lookup->has_one_finished, true)) {
        pthread_detach(thread);
        return fail(name, "the resolver did not answer in time", error);
    }

    pthread_join(thread, NULL);
    int failure = lookup->failure;
    *found = lookup->found;
    lookup->found = NULL;
    lookup_free(lookup);
    return failure ? fail(name, gai_strerror(failure), error) : GESTA_OK;
}
