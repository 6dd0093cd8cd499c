/* Commands from an event loop: one thread registers accounts, 64 at a time, and never blocks but in
 * epoll_wait(). A server would watch its sockets on the same descriptor, and tag each command with
 * the request to answer.
 *
 *     gesta dev -- signups */
#include "account.h"

#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    SIGNUPS = 10000,
    LOGINS = 9000 /* so some are refused */
};

/* False when the queue is full. It copies the command, so the texts may be on the stack. */
static bool sign_up(gesta_queue *queue, int n)
{
    char login[32];
    char email[48];
    snprintf(login, sizeof login, "guest%d", n % LOGINS);
    snprintf(email, sizeof email, "guest%d@example.com", n);
    gesta_value command =
        GESTA_VALUE(create_account, .id = gesta_id_new(), .login = login, .email = email);
    return gesta_queue_submit(queue, command, NULL, NULL, NULL) == GESTA_OK;
}

static int serve(gesta_queue *queue, int epoll)
{
    struct epoll_event event = {.events = EPOLLIN};
    if (epoll_ctl(epoll, EPOLL_CTL_ADD, gesta_queue_fd(queue), &event) != 0) {
        perror("epoll");
        return 3;
    }
    int submitted = 0;
    int created = 0;
    int refused = 0;
    while (created + refused < SIGNUPS) {
        while (submitted < SIGNUPS && sign_up(queue, submitted))
            submitted++;
        epoll_wait(epoll, &event, 1, -1);
        for (gesta_result result; gesta_queue_next(queue, false, &result);) {
            if (result.error.status != GESTA_OK && result.error.status != GESTA_REFUSED) {
                fprintf(stderr, "%s\n", result.error.message);
                return 3;
            }
            ++*(result.error.status == GESTA_OK ? &created : &refused);
        }
    }
    printf("%d created, %d refused\n", created, refused);
    return 0;
}

int main(void)
{
    gesta_domain *domain = account_domain_new();
    gesta_store *store = NULL;
    gesta_queue *queue = NULL;
    gesta_error error;
    int epoll = epoll_create1(EPOLL_CLOEXEC);
    int code = 3;
    if (gesta_store_open(domain, NULL, &store, &error) == GESTA_OK &&
        gesta_queue_open(store, &(gesta_queue_options){.capacity = 64}, &queue, &error) == GESTA_OK)
        code = serve(queue, epoll);
    else
        fprintf(stderr, "%s\n", error.message);
    close(epoll);
    gesta_queue_close(queue);
    gesta_store_close(store);
    gesta_domain_free(domain);
    return code;
}
