/* From an HTTP request to its endpoint's answer. Whatever is unclear in a request is refused. */
#ifndef WALLET_REQUEST_H
#define WALLET_REQUEST_H

#include "api.h"

#include <microhttpd.h>

/* `route` is the one for the request's path, or NULL. */
struct response request_answer(struct wallet *wallet, struct MHD_Connection *connection,
                               const struct route *route, const char *method);

bool request_has_body(struct MHD_Connection *connection);

/* The methods that a route takes, as the Allow header lists them. */
const char *request_methods(const struct route *route);

#endif
