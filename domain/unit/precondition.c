#include "domain/unit/precondition.h"

#include "domain/base/error.h"
#include "domain/model/internal_command.h"
#include "domain/type/type.h"
#include "domain/unit/failure.h"
#include "domain/unit/lookup.h"

#include <endian.h>
#include <sodium.h>

enum {
    RECEIPT_RETENTION_S = 24 * 60 * 60
};

/* Tokens and leases are hashed as keys of these types: see docs/format.md. */
struct token_key {
    const char *token_scope, *token;
    uint64_t place;
};
static GESTA_TYPE(token_key, "gesta_call", GESTA_KEY(token_key, token_scope, GESTA_EXACT),
                  GESTA_KEY(token_key, token, GESTA_EXACT), GESTA_FIELD(token_key, place));

struct lease_key {
    const char *name;
};
static GESTA_TYPE(lease_key, "gesta_lease", GESTA_KEY(lease_key, name, GESTA_EXACT));

static gesta_status hash_request(const struct binding *binding, gesta_value command,
                                 struct preconditions *preconditions, gesta_error *error)
{
    _Alignas(16) char memory[1024];
    gesta_arena arena = arena_over(memory, sizeof memory);
    struct json_text json = {0};
    gesta_status status =
        json_encode(&arena, command, JSON_COMMAND, GESTA_MAX_EVENT_BYTES, &json, error);
    if (status)
        error_wrap(error, status, "command \"%s\"", command.type->name);

    /* An internal command's tokens outlive a change of secret, and it has nothing to hide. */
    const struct key_secret *secret =
        command.type == &internal_command_type ? &binding->common : &binding->secret;
    gesta_bytes text = {json.text, json.size};
    if (!status)
        preconditions->request = preconditions->previous_request =
            key_hash_request(secret, command.type->name, text);
    if (!status && binding->has_previous)
        preconditions->previous_request =
            key_hash_request(&binding->previous, command.type->name, text);
    arena_free(&arena);
    return status;
}

gesta_status precondition_hash_lease(const struct binding *binding, const gesta_lease *lease,
                                     bool granted, gesta_id *hash, gesta_error *error)
{
    gesta_status status = type_check_name("a lease", lease->name, error);
    if (status)
        return status;
    if (granted && lease->fence <= 0)
        return error_set(error, GESTA_MISUSE, "lease \"%s\" has no fence; acquire it first",
                         lease->name);
    return key_hash(&binding->common, GESTA_VALUE(lease_key, lease->name), hash, error);
}

gesta_status preconditions_make(const struct binding *binding, const gesta_call *call,
                                gesta_value command, size_t place,
                                struct preconditions *preconditions, gesta_error *error)
{
    *preconditions = (struct preconditions){.command = command,
                                            .fence = call && call->lease ? call->lease->fence : 0};
    gesta_status status =
        call && call->lease
            ? precondition_hash_lease(binding, call->lease, true, &preconditions->lease, error)
            : GESTA_OK;
    if (status || !call || !call->token)
        return status;

    if (!command.type)
        return error_set(error, GESTA_MISUSE, "a token needs a command; use gesta_execute()");
    if (!*call->token)
        return error_set(error, GESTA_INVALID, "a token cannot be empty");

    const char *scope = call->token_scope;
    if (!scope)
        scope = call->caller ? call->caller : "";
    status = key_hash(&binding->common, GESTA_VALUE(token_key, scope, call->token, place),
                      &preconditions->token, error);
    return status ? status : hash_request(binding, command, preconditions, error);
}

struct lookup precondition_lease_lookup(const struct preconditions *preconditions,
                                        gesta_arena *arena)
{
    uint64_t fence = htobe64((uint64_t)preconditions->fence);
    return (struct lookup){.kind = LOOKUP_LEASE,
                           .hash = preconditions->lease,
                           .answer = {arena_copy(arena, &fence, sizeof fence), sizeof fence}};
}

gesta_status precondition_lease_lost(gesta_error *error)
{
    return error_refuse(error, &gesta_lease_lost);
}

/* Takes a stored token: the request's hash, then perhaps the reply's type, a newline and its JSON.
 */
static void take_stored_token(gesta_unit *unit, gesta_bytes answer)
{
    const gesta_id *request = &unit->preconditions->request;
    if (sodium_memcmp(answer.data, request, sizeof *request) != 0 &&
        sodium_memcmp(answer.data, &unit->preconditions->previous_request, sizeof *request) != 0) {
        error_refuse(&unit->error, &gesta_token_mismatch);
        return;
    }

    unit->is_repeat = true;
    if (answer.size == sizeof *request)
        return;

    char *name = arena_text(&unit->arena, (const char *)answer.data + sizeof *request,
                            answer.size - sizeof *request);
    char *json = name ? strchrnul(name, '\n') : NULL;
    if (!json) {
        error_no_memory(&unit->error);
        return;
    }
    if (*json)
        *json++ = '\0';
    reply_read(unit, name, json);
}

void preconditions_check(gesta_unit *unit)
{
    const struct preconditions *preconditions = unit->preconditions;
    if (!gesta_id_is_nil(preconditions->token)) {
        struct lookup lookup = {.kind = LOOKUP_TOKEN, .hash = preconditions->token};
        lookup_ask(unit, &lookup);
        if (!unit->error.status && lookup.answer.size >= sizeof preconditions->request)
            take_stored_token(unit, lookup.answer);
    }

    if (gesta_id_is_nil(preconditions->lease) || unit->is_repeat || unit->error.status)
        return;
    struct lookup lookup = precondition_lease_lookup(preconditions, &unit->arena);
    if (lookup.answer.data)
        lookup_ask(unit, &lookup);
    if (!unit_accept(unit, GESTA_OK, "") && lookup_count(&lookup) != preconditions->fence)
        precondition_lease_lost(&unit->error);
}

void precondition_add_receipt(struct changeset *changes)
{
    changes->token = (struct change_token){.hash = gesta_id_new(), .keep_s = RECEIPT_RETENTION_S};
}

void preconditions_stage(gesta_unit *unit)
{
    struct changeset *changes = &unit->changes;
    struct change_token *token = &changes->token;
    if (gesta_id_is_nil(unit->preconditions->token) || unit->is_repeat) {
        /* If the commit's answer is lost, its events show whether it landed. One without events
         * needs a token for that. */
        if (changeset_writes(changes) && !changes->event_count && !unit->is_repeatable)
            precondition_add_receipt(changes);
        return;
    }

    *token =
        (struct change_token){.hash = unit->preconditions->token,
                              .request = unit->preconditions->request,
                              .keep_s = unit->token_retention_s ? unit->token_retention_s
                                                                : unit->binding->token_retention_s};

    const gesta_type *type = unit->reply.type;
    if (!type)
        return;
    token->reply_type = type->name;
    if (domain_reply_named(unit->binding->domain, type->name) != type)
        unit_fail(unit, GESTA_MISUSE,
                  "reply \"%s\" cannot be kept with a token; declare it with gesta_reply_type()",
                  type->name);
    else
        token->reply = reply_encode(unit, &unit->outgoing);
    changes->bytes += token->reply.size;
}
