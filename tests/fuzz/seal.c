/* A sealed text opens as it was, and nothing opens as another text. */
#include "tests/fuzz/fuzz.h"

#include "domain/crypto/cipher.h"

#include <sodium.h>

#define HEAD "sealed:01000000-0000-0000-0000-000000000000:"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct cipher_key key = {{7}};
    require(sodium_init() >= 0);
    gesta_arena arena = {0};
    gesta_id subject = {{1}};
    char *text = framed("", data, size, "");
    char *forged = framed(HEAD, data, size, "");
    require(!cipher_decrypt(&arena, &key, text) && !cipher_decrypt(&arena, &key, forged));

    const char *sealed = cipher_encrypt(&arena, subject, &key, text);
    const char *opened = cipher_decrypt(&arena, &key, sealed);
    require(opened && strcmp(opened, text) == 0);
    char *damaged = arena_text(&arena, sealed, strlen(sealed));
    if (size > 1 && data[1]) {
        damaged[data[0] % strlen(sealed)] ^= (char)data[1];
        opened = cipher_decrypt(&arena, &key, damaged); /* it may be another spelling */
        require(!opened || strcmp(opened, text) == 0);
    }

    for (const char *at = text; (at = cipher_find(at, &subject)); at++)
        require(strlen(at) >= strlen(HEAD));
    free(forged);
    free(text);
    arena_free(&arena);
    return 0;
}
