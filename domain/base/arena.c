#include "domain/base/arena.h"

#include "domain/base/hashmap.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* A request of 1 KiB or more makes glibc's malloc sweep up all its small free chunks. */
    SMALL_BLOCK_BYTES = 992,
    SMALL_ARENA_BYTES = 4096,
    LARGEST_STEP_BYTES = 1 << 20,
    KEPT_BLOCK_BYTES = 1 << 20
};

struct arena_block {
    struct arena_block *older;
    size_t size;
    _Alignas(16) char data[];
};

static void *fail(gesta_arena *arena)
{
    arena->failed = true;
    return NULL;
}

static void *take_from_new_block(gesta_arena *arena, size_t size)
{
    size_t step = arena->size < LARGEST_STEP_BYTES ? arena->size * 2 : LARGEST_STEP_BYTES;
    if (arena->size < SMALL_ARENA_BYTES)
        step = SMALL_BLOCK_BYTES;
    size_t total = sizeof(struct arena_block) + size;
    if (total < step)
        total = step;
    struct arena_block *block = malloc(total);
    if (!block)
        return fail(arena);
    block->older = arena->blocks;
    block->size = total;
    arena->blocks = block;
    arena->size += total;
    char *next = block->data + size;
    char *end = (char *)block + total;
    if (!arena->next || end - next >= arena->end - arena->next) {
        arena->next = next;
        arena->end = end;
    }
    return block->data;
}

void *arena_take(gesta_arena *arena, size_t size)
{
    if (size > SIZE_MAX / 4)
        return fail(arena);
    size = ARENA_ALIGN(size);
    if (!arena->next || size > (size_t)(arena->end - arena->next))
        return take_from_new_block(arena, size);
    void *memory = arena->next;
    arena->next += size;
    return memory;
}

void *gesta_arena_alloc(gesta_arena *arena, size_t size)
{
    void *memory = arena_take(arena, size ? size : 1);
    return memory ? memset(memory, 0, size) : NULL;
}

void *arena_copy(gesta_arena *arena, const void *data, size_t size)
{
    void *memory = arena_take(arena, size);
    return memory && size ? memcpy(memory, data, size) : memory;
}

char *arena_text(gesta_arena *arena, const char *text, size_t size)
{
    char *copy = arena_take(arena, size + 1);
    if (!copy)
        return NULL;
    if (size)
        memcpy(copy, text, size);
    copy[size] = '\0';
    return copy;
}

static size_t capacity_for(size_t length)
{
    return length <= 2 ? 2 : (size_t)2 << (63 - __builtin_clzll(length - 1));
}

static void *move_list(gesta_arena *arena, const void *items, size_t count, size_t capacity,
                       size_t size)
{
    size_t bytes = 0;
    if (__builtin_mul_overflow(capacity, size, &bytes))
        return fail(arena);
    void *moved = arena_take(arena, bytes);
    return moved && count ? memcpy(moved, items, count * size) : moved;
}

void *arena_extend(gesta_arena *arena, void *array, size_t *length, size_t count, size_t size)
{
    char *items = NULL;
    memcpy(&items, array, sizeof items);
    if (!*length || *length + count > capacity_for(*length)) {
        items = move_list(arena, items, *length, capacity_for(*length + count), size);
        if (!items)
            return NULL;
        memcpy(array, &items, sizeof items);
    }
    *length += count;
    return items + (*length - count) * size;
}

/* A user's list may come from an event or a copied state, so its capacity has to be recorded. */
void *gesta_arena_grow(gesta_arena *arena, const void *items, size_t count, size_t size)
{
    if (count > SIZE_MAX / 4)
        return fail(arena);
    if (!arena->growing && !(arena->growing = ARENA_NEW(arena, struct hashmap)))
        return NULL;
    char *list = (char *)items;
    const union hashmap_value *capacity = hashmap_find(arena->growing, hashmap_key_of(list, size));
    if (!capacity || count >= capacity->number) {
        list = move_list(arena, items, count, capacity_for(count + 1), size);
        union hashmap_value *slot =
            list ? hashmap_put(arena->growing, arena, hashmap_key_of(list, size)) : NULL;
        if (!slot)
            return NULL;
        slot->number = capacity_for(count + 1);
    }
    memset(list + count * size, 0, size);
    return list;
}

gesta_arena arena_over(void *memory, size_t size)
{
    return (gesta_arena){.next = memory, .end = (char *)memory + (size & ~(size_t)15)};
}

void arena_reset(gesta_arena *arena)
{
    struct arena_block *kept = arena->blocks;
    if (!kept || kept->size > KEPT_BLOCK_BYTES) {
        arena_free(arena);
        return;
    }
    arena->blocks = kept->older;
    arena_free(arena);
    kept->older = NULL;
    *arena = (gesta_arena){
        .blocks = kept, .next = kept->data, .end = (char *)kept + kept->size, .size = kept->size};
}

void arena_free(gesta_arena *arena)
{
    /* The arena itself may live in one of its blocks. */
    struct arena_block *block = arena->blocks;
    *arena = (gesta_arena){0};
    while (block) {
        struct arena_block *older = block->older;
        free(block);
        block = older;
    }
}

char *arena_print(gesta_arena *arena, const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int size = vasprintf(&text, format, args);
    va_end(args);
    arena->failed |= size < 0;
    if (size < 0)
        return NULL;
    char *kept = arena_text(arena, text, (size_t)size);
    free(text);
    return kept;
}
