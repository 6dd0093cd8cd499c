#include "lib/addresses.h"

#include "domain/error.h"

#include <netdb.h>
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

gesta_status addresses_of(const struct host *host, uint64_t preferred, gesta_arena *arena,
                          struct address **addresses, size_t *count, gesta_error *error)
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
    int failure =
        getaddrinfo(host->lookup, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (failure)
        return error_set(error, GESTA_UNAVAILABLE,
                         "cannot connect: could not translate host name \"%s\" to address: %s",
                         host->lookup, gai_strerror(failure));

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
