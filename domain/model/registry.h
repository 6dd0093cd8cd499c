/* A domain as it was wired, and its sets as one store knows them. */
#ifndef DOMAIN_MODEL_REGISTRY_H
#define DOMAIN_MODEL_REGISTRY_H

#include "domain/base/arena.h"
#include "domain/base/hashmap.h"
#include "domain/crypto/cipher.h"
#include "domain/crypto/key_hash.h"

#include <gesta/saga.h>
#include <gesta/upcast.h>

#include <stdatomic.h>

/* A unique constraint or an index, as one aggregate type declares it. */
struct set {
    const gesta_type *key;
    const gesta_reason *reason;    /* NULL for an index */
    gesta_state_handler *of_state; /* NULL if event handlers keep it */
    size_t number;                 /* its place among all the domain's sets */
    bool is_eventual;
};

/* A current event type of an aggregate, with its set handlers. */
struct event_rule {
    const gesta_type *type;
    gesta_event_handler **handlers;
    size_t handler_count;
    bool final, is_personal;
};

/* An event type that is still read but no longer written: one step of a chain of upcasts. */
struct former {
    const char *name;          /* as it is stored */
    const gesta_type *type;    /* that it is decoded as */
    gesta_upcaster *upcaster;  /* NULL if only the name has changed */
    const struct former *next; /* NULL if this step gives the current type */
    const gesta_type *current;
};

struct aggregate_type {
    const gesta_type *state;
    gesta_apply *apply;
    const void *blank;
    gesta_id shape; /* a fingerprint of its state and event types, which a snapshot must match */
    bool can_end, is_saga;
    bool is_personal;  /* some of its events are */
    bool needs_shadow; /* see state_check.h */
    struct event_rule *events;
    size_t event_count;
    struct former **formers;
    size_t former_count;
    struct set *sets;
    size_t set_count;
};

struct command {
    const gesta_type *type;
    gesta_command_handler *handler;
};

/* The types of a saga's aggregate and of the command that it sends itself: see domain/saga. */
struct saga {
    const gesta_saga *given;
    gesta_type state, task; /* named after it */
};

struct sql_setup {
    const char *name, *sql;
};

struct sql_constraint {
    const char *name;
    const gesta_reason *reason;
};

struct gesta_domain {
    gesta_arena arena;
    void *context;
    struct aggregate_type **aggregates;
    size_t aggregate_count;
    struct command **commands;
    size_t command_count;
    struct subscription **subscriptions;
    size_t subscription_count;
    struct saga **sagas;
    size_t saga_count;
    const gesta_type **replies;
    size_t reply_count;
    struct sql_constraint *sql_constraints;
    size_t sql_constraint_count;
    struct sql_setup *setups;
    size_t setup_count;
    size_t set_count;
    struct hashmap by_type; /* by a type and its role */
    bool has_personal;
    atomic_bool is_frozen; /* it is in use, so the wiring has ended */
    gesta_error error;
};

/* What `by_type` looks a type up as. */
enum role {
    ROLE_AGGREGATE,
    ROLE_COMMAND,
    ROLE_KEY, /* gives the first aggregate type with this set */
    ROLE_REVISION
};

/* Each gives NULL if the domain has no such thing. */
void *domain_find(const gesta_domain *domain, const gesta_type *type, enum role role);
const struct aggregate_type *domain_aggregate_named(const gesta_domain *domain, const char *name);
const struct command *domain_command(const gesta_domain *domain, const gesta_type *type);
const struct set *domain_set(const gesta_domain *domain, const gesta_type *key); /* the first */
const gesta_type *domain_command_named(const void *domain, const char *name);
const gesta_type *domain_reply_named(const gesta_domain *domain, const char *name);
const struct saga *domain_saga(const gesta_domain *domain, const gesta_saga *given);
const struct saga *domain_saga_of_task(const gesta_domain *domain, const char *task_type);
const gesta_reason *domain_sql_reason(const gesta_domain *domain, const char *constraint);
const struct event_rule *aggregate_type_event(const struct aggregate_type *type,
                                              const gesta_type *event);
const struct event_rule *aggregate_type_event_named(const struct aggregate_type *type,
                                                    const char *name);
const struct set *aggregate_type_set(const struct aggregate_type *type, const gesta_type *key);

/* Checks an aggregate's type and id. If only the id is bad, `*type` is still set. */
gesta_status domain_identify(const gesta_domain *domain, const gesta_type *state, gesta_id id,
                             const struct aggregate_type **type, gesta_error *error);

uint32_t domain_revision(const gesta_domain *domain, const gesta_type *type);

/* Ends the wiring, and reports its first mistake. `domain` may be NULL, from a lack of memory. */
gesta_status domain_freeze(gesta_domain *domain, gesta_error *error);

enum {
    DEFAULT_TOKEN_RETENTION_S = 24 * 60 * 60
};

/* A domain as one store knows it: with that store's secrets and its codes for the sets. */
struct binding {
    const gesta_domain *domain;
    struct key_secret secret;
    struct key_secret common; /* of the salt alone, for what every program must hash alike */
    gesta_id secret_check, previous_check; /* the second is nil without a previous secret */
    struct key_secret previous;
    struct cipher_key wrapper, previous_wrapper;
    bool has_previous;
    const int32_t *codes;                 /* by a set's number */
    const struct key_secret *set_secrets; /* likewise */
    bool may_have_clashes; /* so that a key which is released may pass to another aggregate */
    uint32_t token_retention_s;
    const char *schema; /* quoted, for lib/ alone */
};

/* The set that has this code, and its aggregate type; or NULL. */
const struct set *binding_set(const struct binding *binding, int32_t code,
                              const struct aggregate_type **type);

#endif
