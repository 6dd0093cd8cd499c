#include "domain/base/arena.h"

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

    /* A large request gets a block to itself, so go on in whichever block has more room left. */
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

size_t arena_capacity_for(size_t length)
{
    return length <= 2 ? 2 : (size_t)2 << (63 - __builtin_clzll(length - 1));
}

void *arena_move_list(gesta_arena *arena, const void *items, size_t count, size_t capacity,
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
    if (!*length || *length + count > arena_capacity_for(*length)) {
        items = arena_move_list(arena, items, *length, arena_capacity_for(*length + count), size);
        if (!items)
            return NULL;
        memcpy(array, &items, sizeof items);
    }
    *length += count;
    return items + (*length - count) * size;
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

__attribute__((format(printf, 2, 0))) static char *print(gesta_arena *arena, const char *format,
                                                         va_list args)
{
    char *text = NULL;
    int size = vasprintf(&text, format, args);
    if (size < 0)
        return fail(arena);

    char *kept = arena_text(arena, text, (size_t)size);
    free(text);
    return kept;
}

char *arena_print(gesta_arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = print(arena, format, args);
    va_end(args);
    return text;
}

const char *gesta_arena_text(gesta_arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *text = print(arena, format, args);
    va_end(args);
    return text ? text : "";
}
