/* Making ids cheaply, and reading the clocks. */
#ifndef DOMAIN_BASE_ID_H
#define DOMAIN_BASE_ID_H

#include <gesta/id.h>
#include <gesta/time.h>

#include <time.h>

/* The nth version 7 UUID after `first`, itself from gesta_id_new(): the same time, and the random
 * bits counted on. For event ids, which need to be unique but not unguessable. */
gesta_id id_after(gesta_id first, uint32_t n);

/* The nth id of a command whose `seed` came from gesta_id_new(): a version 7 UUID with the seed's
 * time, and random bits that tell nothing of the seed or of the command's other ids. */
gesta_id id_derive(gesta_id seed, uint32_t n);

gesta_time time_now(void);

/* CLOCK_MONOTONIC, for deadlines. */
int64_t time_monotonic_us(void);

static inline struct timespec timespec_of(int64_t us)
{
    return (struct timespec){us / 1000000, us % 1000000 * 1000};
}

#endif
