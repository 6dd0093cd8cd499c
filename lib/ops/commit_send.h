/* Sending a batch of commits to commit_batch() on the server. */
#ifndef LIB_OPS_COMMIT_SEND_H
#define LIB_OPS_COMMIT_SEND_H

#include "lib/engine/batch.h"

/* Gives every job its verdict. */
void commit_send(struct batch *batch, struct connection *connection);

#endif
