#include "domain/base/id.h"

#include "domain/base/clock.h"

#include <endian.h>
#include <pthread.h>
#include <sodium.h>
#include <string.h>
#include <uuid.h>

enum {
    TIME_BYTES = 6
};

/* libsodium's generator sets itself up if this fails, only not safely across threads. */
static void start_sodium(void)
{
    (void)!sodium_init();
}

static gesta_id as_version_7(gesta_id id)
{
    id.bytes[6] = (uint8_t)(0x70 | (id.bytes[6] & 0x0f));
    id.bytes[8] = (uint8_t)(0x80 | (id.bytes[8] & 0x3f));
    return id;
}

gesta_id gesta_id_new(void)
{
    /* sodium_init() takes a lock on every call, which a forked child could inherit held. The
     * generator keeps no state in the process, so a child never repeats its parent. */
    static pthread_once_t started = PTHREAD_ONCE_INIT;
    pthread_once(&started, start_sodium);

    gesta_id id;
    uint64_t time_ms = htobe64((uint64_t)(time_now().unix_us / 1000) << 16);
    memcpy(id.bytes, &time_ms, TIME_BYTES);
    randombytes_buf(id.bytes + TIME_BYTES, sizeof id.bytes - TIME_BYTES);
    return as_version_7(id);
}

gesta_id id_after(gesta_id first, uint32_t n)
{
    uint64_t counter = 0;
    memcpy(&counter, first.bytes + 8, sizeof counter);
    counter = htobe64(be64toh(counter) + n);
    memcpy(first.bytes + 8, &counter, sizeof counter);
    return as_version_7(first);
}

gesta_id id_derive(gesta_id seed, uint32_t n)
{
    gesta_id id;
    uint32_t message = htobe32(n);
    crypto_shorthash_siphashx24(id.bytes, (const uint8_t *)&message, sizeof message, seed.bytes);
    memcpy(id.bytes, seed.bytes, TIME_BYTES);
    return as_version_7(id);
}

gesta_id gesta_id_from_name(gesta_id space, const char *name)
{
    gesta_id id = {{0}};
    if (name)
        uuid_generate_sha1(id.bytes, space.bytes, name, strlen(name));
    return id;
}

bool gesta_id_parse(const char *text, gesta_id *id)
{
    gesta_id parsed;
    if (!text || uuid_parse(text, parsed.bytes) != 0)
        return false;
    *id = parsed;
    return true;
}

gesta_id_text gesta_id_format(gesta_id id)
{
    gesta_id_text out;
    uuid_unparse_lower(id.bytes, out.text);
    return out;
}

bool gesta_id_equal(gesta_id a, gesta_id b)
{
    return memcmp(a.bytes, b.bytes, sizeof a.bytes) == 0;
}

bool gesta_id_is_nil(gesta_id id)
{
    return gesta_id_equal(id, (gesta_id){{0}});
}
