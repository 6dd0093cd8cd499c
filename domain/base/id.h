/* Making many ids from one, without a call for random bytes each. */
#ifndef DOMAIN_BASE_ID_H
#define DOMAIN_BASE_ID_H

#include <gesta/id.h>

/* The nth version 7 UUID after `first`, itself from gesta_id_new(): the same time, and the random
 * bits counted on. For event ids, which need to be unique but not unguessable. */
gesta_id id_after(gesta_id first, uint32_t n);

/* The nth id of a command whose `seed` came from gesta_id_new(): a version 7 UUID with the seed's
 * time, and random bits that tell nothing of the seed or of the command's other ids. */
gesta_id id_derive(gesta_id seed, uint32_t n);

#endif
