/* The endpoints: what each takes, the command or query that it runs, and its JSON. */
#ifndef WALLET_API_H
#define WALLET_API_H

#include "statement.h"

#define MAX_PARAMETERS 3

struct wallet {
    gesta_store *store;
    uint32_t timeout_ms;
};

struct response {
    unsigned status;
    const char *content_type;
    char *body; /* for free(); NULL if memory ran out */
};

struct parameter {
    const char *name; /* NULL after a route's last */
    bool is_money;    /* else it is a whole number */
    bool is_optional; /* and then 0 */
};

struct route {
    const char *path;
    bool is_command; /* a POST, with an optional token; else a GET or HEAD */
    struct parameter parameters[MAX_PARAMETERS + 1];
    /* `values` are in the order of `parameters`. */
    struct response (*run)(struct wallet *wallet, const int64_t *values, const gesta_call *call);
};

/* NULL if there is none. */
const struct route *api_route(const char *path);

/* {"error":NAME,"message":TEXT} */
struct response api_error(unsigned status, const char *name, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
