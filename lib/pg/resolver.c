/* getaddrinfo() runs on a thread of its own. If the caller gives up, that thread goes on until the
 * resolver's own timeout, and then frees what the two shared. */
#include "lib/pg/resolver.h"

#include "domain/base/error.h"
#include "lib/os/thread.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct resolution {
    atomic_bool has_one_finished; /* the thread its work, or the caller its wait; the other frees */
    int done_fd;
    int failure;
    struct addrinfo *found;
    char name[];
};

static void resolution_free(struct resolution *resolution)
{
    if (resolution->found)
        freeaddrinfo(resolution->found);
    if (resolution->done_fd >= 0)
        close(resolution->done_fd);
    free(resolution);
}

static void *resolve(void *context)
{
    struct resolution *resolution = context;
    resolution->failure = getaddrinfo(
        resolution->name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &resolution->found);
    if (atomic_exchange(&resolution->has_one_finished, true))
        resolution_free(resolution);
    else
        eventfd_write(resolution->done_fd, 1);
    return NULL;
}

static gesta_status fail(const char *name, const char *cause, gesta_error *error)
{
    return error_set(error, GESTA_UNAVAILABLE,
                     "cannot connect: could not translate host name \"%s\" to address: %s", name,
                     cause);
}

gesta_status resolver_run(const struct connection *connection, const char *name,
                          int64_t deadline_us, struct addrinfo **found, gesta_error *error)
{
    size_t size = strlen(name) + 1;
    struct resolution *resolution = calloc(1, sizeof *resolution + size);
    if (!resolution)
        return error_no_memory(error);
    memcpy(resolution->name, name, size);

    pthread_t thread;
    resolution->done_fd = eventfd(0, EFD_CLOEXEC);
    if (resolution->done_fd < 0 || thread_start(&thread, resolve, resolution)) {
        resolution_free(resolution);
        return fail(name, "the process has no thread or file descriptor to spare", error);
    }

    connection_await_other(connection, resolution->done_fd, deadline_us);
    if (!atomic_exchange(&resolution->has_one_finished, true)) {
        pthread_detach(thread);
        return fail(name, "the resolver did not answer in time", error);
    }

    pthread_join(thread, NULL);
    int failure = resolution->failure;
    *found = resolution->found;
    resolution->found = NULL;
    resolution_free(resolution);
    return failure ? fail(name, gai_strerror(failure), error) : GESTA_OK;
}
