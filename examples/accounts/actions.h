/* What the program can do. Each action takes its operands and gives an exit code. */
#ifndef ACTIONS_H
#define ACTIONS_H

#include <gesta/gesta.h>

int run_register(gesta_store *store, char **operands); /* LOGIN EMAIL */
int run_rename(gesta_store *store, char **operands);   /* LOGIN NEW */
int run_close(gesta_store *store, char **operands);    /* LOGIN */
int run_forget(gesta_store *store, char **operands);   /* LOGIN */
int run_show(gesta_store *store, char **operands);     /* LOGIN */
int run_list(gesta_store *store, char **operands);     /* DOMAIN */
int run_batch(gesta_store *store, char **operands);    /* none; it is in batch.c */
int run_work(gesta_store *store, char **operands);     /* none; it is in work.c */

/* Wiring: has `work` print each account that is suspended. */
void announce_suspensions(gesta_domain *domain);

#endif
