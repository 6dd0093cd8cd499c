/* Finding out what became of a batch of commits whose answer was lost, or left it in doubt. */
#ifndef LIB_OPS_RESOLVE_H
#define LIB_OPS_RESOLVE_H

#include "lib/engine/batch.h"

/* Gives every job its verdict. It asks the server until it knows, or until nobody waits any longer.
 * `loss` is the error that came in place of the answer. */
void resolve_batch(struct batch *batch, struct connection *connection, gesta_id attempt,
                   const gesta_error *loss);

#endif
