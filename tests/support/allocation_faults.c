#include "tests/support/allocation_faults.h"

#include "tests/support/test.h"

#include "domain/base/arena.h"

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static atomic_bool is_on, lasts, struck;
static _Atomic int64_t left;
static _Thread_local bool is_spared;

/* An arena over a whole block from malloc() was measured for its contents, and cannot run out. */
static _Thread_local const void *last_block, *measured_end;

static bool fails(void)
{
    if (!is_on || is_spared)
        return false;
    int64_t now_left = --left;
    if (now_left > 0 || (now_left < 0 && !lasts))
        return false;
    struck = true;
    errno = ENOMEM;
    return true;
}

static bool arena_fails(gesta_arena *arena)
{
    bool is_measured = !arena->blocks && arena->end && arena->end == measured_end;
    return !is_measured && fails() && (arena->failed = true);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker's names */
#define WRAP(name, parameters, arguments, condition, failure)   \
    __typeof__(name) __real_##name, __wrap_##name;              \
    __typeof__(failure) __wrap_##name parameters                \
    {                                                           \
        return (condition) ? failure : __real_##name arguments; \
    }
#define NO_TEXT ((char *)NULL)

/* clang-format off */
WRAP(calloc, (size_t count, size_t size), (count, size), fails(), NULL)
WRAP(realloc, (void *block, size_t size), (block, size), fails(), NULL)
WRAP(strdup, (const char *text), (text), fails(), NO_TEXT)
WRAP(strndup, (const char *text, size_t size), (text, size), fails(), NO_TEXT)
WRAP(pthread_create, (pthread_t *id, const pthread_attr_t *how, void *(*run)(void *), void *with),
     (id, how, run, with), fails(), EAGAIN)
WRAP(arena_take, (gesta_arena *arena, size_t size), (arena, size), arena_fails(arena), NULL)
WRAP(gesta_arena_alloc, (gesta_arena *arena, size_t size), (arena, size), arena_fails(arena), NULL)
WRAP(arena_copy, (gesta_arena *arena, const void *data, size_t size), (arena, data, size),
     arena_fails(arena), NULL)
WRAP(arena_text, (gesta_arena *arena, const char *text, size_t size), (arena, text, size),
     arena_fails(arena), NO_TEXT)
WRAP(arena_extend, (gesta_arena *arena, void *array, size_t *length, size_t count, size_t size),
     (arena, array, length, count, size), arena_fails(arena), NULL)
/* clang-format on */

__typeof__(malloc) __real_malloc, __wrap_malloc;
void *__wrap_malloc(size_t size)
{
    void *block = fails() ? NULL : __real_malloc(size);
    last_block = block;
    return block;
}

__typeof__(arena_over) __real_arena_over, __wrap_arena_over;
gesta_arena __wrap_arena_over(void *memory, size_t size)
{
    gesta_arena arena = __real_arena_over(memory, size);
    measured_end = memory == last_block ? arena.end : NULL;
    return arena;
}

/* For arena_print(). */
__attribute__((format(printf, 2, 0))) __typeof__(vasprintf) __real_vasprintf, __wrap_vasprintf;
int __wrap_vasprintf(char **text, const char *format, va_list args)
{
    return fails() ? -1 : __real_vasprintf(text, format, args);
}

__attribute__((constructor)) static void wrap_jansson(void)
{
    json_set_alloc_funcs(__wrap_malloc, free);
}
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */

bool allocation_faults_next(struct allocation_faults *allocation_faults)
{
    static uint64_t rounds;
    if (allocation_faults->n && !allocation_faults->struck) {
        assert_true(allocation_faults->n > 1);
        if (allocation_faults->lasts || allocation_faults->is_brief) {
            print_message("%" PRId64 " allocations\n", allocation_faults->n - 1);
            return false;
        }
        allocation_faults->lasts = true;
        allocation_faults->n = 0;
    }
    allocation_faults->n++;
    allocation_faults->round = ++rounds;
    return true;
}

void allocation_faults_begin(const struct allocation_faults *allocation_faults)
{
    is_spared = false;
    left = allocation_faults->n;
    lasts = allocation_faults->lasts;
    struck = false;
    is_on = true;
}

void allocation_faults_spare_caller(void)
{
    is_spared = true;
}

bool allocation_faults_has_struck(void)
{
    return struck;
}

void allocation_faults_end(struct allocation_faults *allocation_faults)
{
    is_on = false;
    allocation_faults->struck = struck;
}

bool allocation_faults_passed(const struct allocation_faults *allocation_faults,
                              gesta_status status, const gesta_error *error)
{
    if (status &&
        !(allocation_faults->struck && status == GESTA_FAILED && error->status == status &&
          (strstr(error->message, "memory") || strstr(error->message, "thread"))))
        fail_msg("allocation %" PRId64 "%s: %s: %s", allocation_faults->n,
                 allocation_faults->lasts ? " and on" : "", gesta_error_name(error),
                 error->message);
    return !status;
}
