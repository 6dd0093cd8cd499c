#include "lib/pg/addresses.h"

#include "domain/base/error.h"
#include "lib/pg/resolver.h"

#include <sodium.h>
#include <string.h>

static struct address describe(const struct host *host, const struct addrinfo *found,
                               gesta_arena *arena)
{
    char text[NI_MAXHOST] = "";
    (void)getnameinfo(found->ai_addr, found->ai_addrlen, text, sizeof text, NULL, 0,
                      NI_NUMERICHOST);

    struct address address = {.host = *host, .text = arena_text(arena, text, strlen(text))};
    bool is_listed_twice = host->name && strchr(host->name, ',');
    address.host.address = is_listed_twice ? arena_print(arena, "%s,%s", text, text) : address.text;

    static const uint8_t key[crypto_shorthash_KEYBYTES];
    crypto_shorthash((uint8_t *)&address.hash, (const uint8_t *)text, strlen(text), key);
    return address;
}

gesta_status addresses_of(const struct connection *connection, const struct host *host,
                          int64_t deadline_us, gesta_arena *arena, struct address **addresses,
                          size_t *count, gesta_error *error)
{
    *addresses = NULL;
    *count = 0;
    if (!host->lookup) {
        if (!ARENA_PUSH(arena, *addresses, *count))
            return error_no_memory(error);
        **addresses = (struct address){.host = *host};
        return GESTA_OK;
    }

    struct addrinfo *found = NULL;
    gesta_status status = resolver_run(connection, host->lookup, deadline_us, &found, error);
    if (status)
        return status;

    uint64_t preferred = connection->target->host_list->preferred;
    for (const struct addrinfo *next = found; next && ARENA_PUSH(arena, *addresses, *count);
         next = next->ai_next) {
        struct address address = describe(host, next, arena);
        size_t place = address.hash == preferred ? 0 : *count - 1;
        (*addresses)[*count - 1] = (*addresses)[place];
        (*addresses)[place] = address;
    }
    freeaddrinfo(found);
    return arena->failed ? error_no_memory(error) : GESTA_OK;
}
