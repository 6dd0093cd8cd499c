#include "tests/torture/check/report.h"

#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_SHOWN = 8
};

size_t violations;

const char *const kind_names[KINDS] = {
    "rename", "swap",    "transfer", "join",  "greet", "audit",  "spoil",  "stamp", "remit",
    "cross",  "acquire", "release",  "enrol", "issue", "forget", "recall", "amend"};
const char *const outcome_names[OUTCOMES] = {
    "unknown",     "done",        "given up",       "too poor",   "team full",
    "no owner",    "login taken", "token mismatch", "lease lost", "spoiled",
    "alias taken", "badge taken", "forgotten",      "unexpected"};

void describe(const struct call *call)
{
    const struct request *r = &call->request;
    const struct sight *s = &call->sight;
    printf("    op %d, %s a=%d b=%d n=%d in store %d, token %d, grant %d, after %d, %.6f to %.6f: "
           "%s, having seen versions %d %d %d, look-up %d, digest %d\n",
           r->op, kind_names[r->kind], r->a, r->b, r->n, call->store, call->token, call->grant,
           call->after, (double)call->invoked_ns / 1e9, (double)call->returned_ns / 1e9,
           outcome_names[call->outcome], s->versions[0], s->versions[1], s->versions[2], s->look,
           s->digest);
}

bool violate(const char *promise, const struct call *call, const char *format, ...)
{
    static int shown[UINT8_MAX + 1];
    violations++;
    if (shown[(uint8_t)*promise]++ >= MOST_SHOWN)
        return false;
    va_list args;
    va_start(args, format);
    printf("%s: ", promise);
    vprintf(format, args);
    printf("\n");
    va_end(args);
    if (call)
        describe(call);
    return false;
}

void *zeroed(size_t count, size_t size)
{
    void *items = calloc(count + 1, size);
    if (!items)
        err(2, "calloc");
    return items;
}

/* The capacity is the next power of two. */
void *with_room(void *items, size_t count, size_t size)
{
    if (count & (count - 1))
        return items;
    void *larger = realloc(items, (count ? 2 * count : 1) * size);
    if (!larger)
        err(2, "realloc");
    return larger;
}
