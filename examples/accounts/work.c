/* `accounts --eventual work`: runs the subscriptions and the commands that they send. Start as many
 * as you like, and kill any: another takes over. */
#include "actions.h"
#include "output.h"

#include <signal.h>
#include <stdio.h>

/* Printing is outside the store, so after a crash a line may come twice. */
static gesta_status announce(gesta_unit *unit, const gesta_event *event)
{
    (void)unit;
    print_account(event->aggregate_id, event->state);
    return fflush(stdout) == 0 ? GESTA_OK : GESTA_UNAVAILABLE;
}

void announce_suspensions(gesta_domain *domain)
{
    gesta_subscribe(domain, &(gesta_subscription){.name = "announcements",
                                                  .listener = announce,
                                                  .events = GESTA_TYPES(&account_suspended_type),
                                                  .needs_state = true});
}

int run_work(gesta_store *store, char **operands)
{
    (void)operands;
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    sigprocmask(SIG_BLOCK, &stops, NULL); /* Gesta's own threads take no signals */

    gesta_worker *worker;
    gesta_error error;
    if (gesta_worker_start(store, NULL, &worker, &error) != GESTA_OK)
        return report(&error);
    int received;
    sigwait(&stops, &received);
    gesta_worker_stop(worker);
    return EXIT_OK;
}
