#include "request.h"

#include "money.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#define MAX_KEY_BYTES 255

#define NUMBER_RULE "must be a whole number from 0 to 9223372036854775807"
#define MONEY_RULE "must be like 12 or 12.50, from 0.01 to " MAX_MONEY_TEXT

struct request {
    const struct route *route;
    int64_t values[MAX_PARAMETERS];
    bool is_given[MAX_PARAMETERS];
    char key[MAX_KEY_BYTES + 1];           /* empty if there is none */
    char caller[GESTA_MAX_NAME_BYTES + 1]; /* likewise */
    struct response refusal;               /* status 0 if there is none */
};

/* No message repeats the client's text, so that none can carry markup or bad UTF-8. */
static enum MHD_Result refuse(struct request *request, const char *error, const char *subject,
                              const char *problem)
{
    request->refusal = api_error(400, error, "%s %s", subject, problem);
    return MHD_NO;
}

static enum MHD_Result refuse_unknown_parameter(struct request *request)
{
    char names[64] = "";
    for (const struct parameter *each = request->route->parameters; each->name; each++)
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s",
                 *names ? ", " : "but ", each->name);
    return refuse(request, "InvalidParameter", "this endpoint takes no parameters",
                  *names ? names : "at all");
}

static enum MHD_Result read_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                      const char *text)
{
    struct request *request = context;
    const struct parameter *parameters = request->route->parameters;
    (void)kind;
    if (!*name && !text) /* a spare & */
        return MHD_YES;

    size_t i = 0;
    while (parameters[i].name && strcmp(parameters[i].name, name) != 0)
        i++;
    if (!parameters[i].name)
        return refuse_unknown_parameter(request);
    if (request->is_given[i])
        return refuse(request, "InvalidParameter", name, "is given more than once");
    request->is_given[i] = true;

    if (parameters[i].is_money && !(text && money_parse(text, &request->values[i])))
        return refuse(request, "InvalidAmount", name, MONEY_RULE);
    if (!parameters[i].is_money && !(text && number_parse(text, &request->values[i])))
        return refuse(request, "InvalidParameter", name, NUMBER_RULE);
    return MHD_YES;
}

static void read_query(struct request *request, struct MHD_Connection *connection)
{
    const struct parameter *parameters = request->route->parameters;
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, read_parameter, request);
    for (size_t i = 0; parameters[i].name && !request->refusal.status; i++)
        if (!request->is_given[i] && !parameters[i].is_optional)
            refuse(request, "InvalidParameter", parameters[i].name, "is missing from the query");
}

static enum MHD_Result copy_header(struct request *request, const char *error, const char *name,
                                   const char *text, char *copy, size_t capacity)
{
    if (*copy)
        return refuse(request, error, name, "is given more than once");

    /* White space after a header's value is no part of it, and a proxy may drop it. */
    size_t size = strlen(text);
    while (size > 0 && (text[size - 1] == ' ' || text[size - 1] == '\t'))
        size--;
    bool is_valid = size > 0 && size < capacity;
    for (size_t i = 0; i < size; i++)
        is_valid &= text[i] >= ' ' && text[i] <= '~';
    if (!is_valid) {
        request->refusal = api_error(400, error, "%s must be 1 to %zu printable ASCII characters",
                                     name, capacity - 1);
        return MHD_NO;
    }

    snprintf(copy, capacity, "%.*s", (int)size, text);
    return MHD_YES;
}

static enum MHD_Result read_header(void *context, enum MHD_ValueKind kind, const char *name,
                                   const char *text)
{
    struct request *request = context;
    (void)kind;
    if (strcasecmp(name, "Idempotency-Key") == 0)
        return copy_header(request, "InvalidKey", "Idempotency-Key", text, request->key,
                           sizeof request->key);
    if (strcasecmp(name, "X-Forwarded-User") == 0)
        return copy_header(request, "InvalidCaller", "X-Forwarded-User", text, request->caller,
                           sizeof request->caller);
    return MHD_YES;
}

bool request_has_body(struct MHD_Connection *connection)
{
    const char *length = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Content-Length");
    return (length && strpbrk(length, "123456789")) ||
           MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Transfer-Encoding");
}

const char *request_methods(const struct route *route)
{
    return route->is_command ? "POST" : "GET, HEAD";
}

static bool takes_method(const struct route *route, const char *method)
{
    if (route->is_command)
        return strcmp(method, "POST") == 0;
    return strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0;
}

struct response request_answer(struct wallet *wallet, struct MHD_Connection *connection,
                               const struct route *route, const char *method)
{
    if (!route)
        return api_error(404, "NoSuchPath", "there is no such path; wallet --help lists them");
    if (!takes_method(route, method))
        return api_error(405, "WrongMethod", "this path takes only %s", request_methods(route));
    if (request_has_body(connection))
        return api_error(400, "UnexpectedBody", "send no body: parameters go in the query");

    struct request request = {.route = route};
    read_query(&request, connection);
    if (route->is_command && !request.refusal.status)
        MHD_get_connection_values(connection, MHD_HEADER_KIND, read_header, &request);
    if (request.refusal.status)
        return request.refusal;

    /* Gesta stores the caller with the events, and gives each caller keys of their own. Otherwise
     * two who chose the same key would be taken for one, and the second would get the first's
     * answer. */
    gesta_call call = {
        .timeout_ms = wallet->timeout_ms,
        .token = *request.key ? request.key : NULL,
        .caller = *request.caller ? request.caller : NULL,
        .traceparent = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "traceparent"),
        .tracestate = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "tracestate")};
    return route->run(wallet, request.values, &call);
}
