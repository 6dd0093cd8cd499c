/* Repeatable random numbers for property tests. */
#ifndef TESTS_SUPPORT_RANDOM_H
#define TESTS_SUPPORT_RANDOM_H

#include <sodium.h>
#include <stdint.h>

static inline uint64_t random_next(uint64_t *seed)
{
    static const uint8_t key[crypto_shorthash_KEYBYTES] = {0};
    uint64_t number = 0;
    ++*seed;
    crypto_shorthash((uint8_t *)&number, (const uint8_t *)seed, sizeof *seed, key);
    return number;
}

static inline size_t random_below(uint64_t *seed, size_t bound)
{
    return (size_t)(random_next(seed) % bound);
}

#endif
