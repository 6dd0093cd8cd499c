/* Memory that is freed all at once. A zeroed arena is empty and ready. */
#ifndef DOMAIN_BASE_ARENA_H
#define DOMAIN_BASE_ARENA_H

#include <gesta/domain.h>

struct gesta_arena {
    struct arena_block *blocks;
    char *next, *end;
    size_t size;                /* of all blocks */
    bool failed;                /* an allocation has failed since the last reset */
    struct hashmap *capacities; /* of users' lists: see arena_list.c */
};

#define ARENA_ALIGN(size) (((size) + 15) & ~(size_t)15)

/* All give NULL, and set `failed`, when out of memory. Only gesta_arena_alloc() zeroes. */
void *arena_take(gesta_arena *arena, size_t size);
void *arena_copy(gesta_arena *arena, const void *data, size_t size);
char *arena_text(gesta_arena *arena, const char *text, size_t size); /* adds the NUL */
char *arena_print(gesta_arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
#define ARENA_NEW(arena, type) ((type *)gesta_arena_alloc(arena, sizeof(type)))

/* Appends `count` uninitialised items to an array that only ever grows this way, so that its
 * capacity follows from `*length`. Gives the first of them. */
void *arena_extend(gesta_arena *arena, void *array, size_t *length, size_t count, size_t size);
#define ARENA_PUSH(arena, array, length)                                    \
    ((__typeof__(array))arena_extend(arena, (void *)&(array), &(length), 1, \
                                     sizeof(__typeof__(*(array)))))

/* The least power of two, from 2, that holds `length` items. */
size_t arena_capacity_for(size_t length);

/* Copies `count` items of `size` bytes into new room for `capacity` of them. */
void *arena_move_list(gesta_arena *arena, const void *items, size_t count, size_t capacity,
                      size_t size);

/* An arena that starts in the caller's 16-aligned memory, which it never frees. */
gesta_arena arena_over(void *memory, size_t size);

/* Empties the arena but keeps one block of modest size for reuse. */
void arena_reset(gesta_arena *arena);
void arena_free(gesta_arena *arena);

#endif
