/* Whatever the traceparent, the correlation id and the metadata, what is stored is a JSON object.
 */
#include "tests/fuzz/fuzz.h"

#include "domain/model/trace.h"

static void splice_into(const char *text, gesta_call call)
{
    struct json_text metadata = {text, text ? strlen(text) : 0};
    if (text && json_check(metadata, true, NULL))
        return;
    gesta_arena arena = {0};
    size_t own_bytes = trace_own_bytes(metadata);
    require(own_bytes <= metadata.size);
    if (!trace_begin(&arena, &call, &metadata, NULL) && metadata.text)
        require(!json_check(metadata, true, NULL) && trace_own_bytes(metadata) <= own_bytes + 2);
    for (int whole = 0; whole < 2; whole++) {
        struct cause cause = {.id = {{1}}, .origin = {{2}}, .metadata = metadata.text};
        require(!json_check(trace_follow(&arena, cause, whole), true, NULL));
    }
    arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char valid[] = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01";
    if (!size)
        return 0;
    char head[sizeof valid];
    size_t kept = *data % sizeof valid;
    (void)snprintf(head, kept + 1, "%s", valid);
    char *text = framed("", data + 1, size - 1, "");
    const char *tail = valid + strnlen(valid, kept + size - 1);
    char *near = framed(head, data + 1, size - 1, tail); /* the valid one, partly overwritten */
    char *inherited = framed("{\"traceparent\":\"", (const uint8_t *)near, strlen(near), "\"}");
    splice_into(NULL, (gesta_call){.traceparent = near});
    splice_into("{}", (gesta_call){.traceparent = text, .correlation_id = text});
    splice_into(text, (gesta_call){.traceparent = *data % 2 ? valid : NULL});
    splice_into(NULL, (gesta_call){.traceparent = valid, .tracestate = text});
    splice_into(inherited, (gesta_call){0});
    free(inherited);
    free(near);
    free(text);
    return 0;
}
