/* One mapping holds a fiber, from low addresses to high: the guard, the stack, and its struct.
 *
 * The stack's outermost frame is serve(), which never returns: it runs one function after another.
 * So starting a function costs no more than resuming one. */
#include "lib/os/fiber.h"

#include <assert.h>
#include <stdint.h>
#include <sys/mman.h>
#include <ucontext.h>

#ifndef __has_feature
#define __has_feature(feature) 0 /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define WITH_ASAN
#include <sanitizer/asan_interface.h>
#endif
#if defined(__SANITIZE_THREAD__) || __has_feature(thread_sanitizer)
#define WITH_TSAN
#include <sanitizer/tsan_interface.h>
#endif

enum {
    HEADER_BYTES = 64 << 10, /* for the struct; a whole number of pages of any size */
    MAPPING_BYTES = FIBER_GUARD_BYTES + FIBER_STACK_BYTES + HEADER_BYTES,
    TRIM_BYTES = 64 << 10, /* pages are returned in steps of this */
    SWITCH_BYTES = 4 << 10 /* more than a switch takes below the frame that asks for it */
};

/* Where one side of a switch goes on: the fiber, or whoever is running it. */
struct side {
    ucontext_t context;
    const void *stack; /* this and the next two are for the sanitizers */
    size_t stack_bytes;
    void *tsan_fiber;
};

struct fiber {
    char *mapping;
    const char *deepest_frame;        /* as of the last switch away from it */
    void (*function)(void *argument); /* NULL while it is idle */
    void *argument;
    bool is_ending;
    struct side inside, outside;
};

/* This is swapcontext() in two steps. That one would bring back the signal mask which `to` had when
 * it was left, and ASan warns whenever it is called. */
static void switch_stacks(struct side *from, struct side *to)
{
    volatile bool is_back = false;
    getcontext(&from->context);
    if (is_back)
        return;

    is_back = true;
    to->context.uc_sigmask = from->context.uc_sigmask;
    setcontext(&to->context);
}

static void switch_sides(struct fiber *fiber, struct side *from, struct side *to)
{
    (void)fiber;
#ifdef WITH_ASAN
    void *fake_stack = NULL;
    bool is_for_good = fiber->is_ending && from == &fiber->inside;
    __sanitizer_start_switch_fiber(is_for_good ? NULL : &fake_stack, to->stack, to->stack_bytes);
#endif
#ifdef WITH_TSAN
    from->tsan_fiber = __tsan_get_current_fiber();
    __tsan_switch_to_fiber(to->tsan_fiber, 0);
#endif
    switch_stacks(from, to);
#ifdef WITH_ASAN
    __sanitizer_finish_switch_fiber(fake_stack, &to->stack, &to->stack_bytes);
#endif
}

void fiber_suspend(struct fiber *fiber)
{
    fiber->deepest_frame = __builtin_frame_address(0);
    switch_sides(fiber, &fiber->inside, &fiber->outside);
}

static void serve(struct fiber *fiber)
{
#ifdef WITH_ASAN
    __sanitizer_finish_switch_fiber(NULL, &fiber->outside.stack, &fiber->outside.stack_bytes);
#endif
    for (;;) {
        if (fiber->function)
            fiber->function(fiber->argument);
        fiber->function = NULL;
        fiber_suspend(fiber);
    }
}

/* makecontext() passes only ints. */
static void serve_by_halves(unsigned high, unsigned low)
{
    uintptr_t address = (uintptr_t)((uint64_t)high << 32 | low);
    serve((struct fiber *)address); /* NOLINT(performance-no-int-to-ptr) */
}

static char *stack_of(const struct fiber *fiber)
{
    return fiber->mapping + FIBER_GUARD_BYTES;
}

/* Makes the first switch to the fiber enter serve(). */
static void prepare_entry(struct fiber *fiber)
{
    ucontext_t *context = &fiber->inside.context;
    getcontext(context);
    context->uc_stack = (stack_t){.ss_sp = stack_of(fiber), .ss_size = fiber->inside.stack_bytes};
    uint64_t address = (uintptr_t)fiber;
    makecontext(context, (void (*)(void))serve_by_halves, 2, (unsigned)(address >> 32),
                (unsigned)address);
}

struct fiber *fiber_new(void)
{
    char *mapping = mmap(NULL, MAPPING_BYTES, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    char *stack = mapping + FIBER_GUARD_BYTES;
    size_t writable_bytes = MAPPING_BYTES - FIBER_GUARD_BYTES;
    if (mprotect(stack, writable_bytes, PROT_READ | PROT_WRITE) != 0) {
        munmap(mapping, MAPPING_BYTES);
        return NULL;
    }
    madvise(stack, writable_bytes, MADV_NOHUGEPAGE); /* or its first byte could cost 2 MiB */

    /* The stack begins right below the struct, so the two share a page. */
    size_t struct_bytes = (sizeof(struct fiber) + 63) / 64 * 64;
    struct fiber *fiber = (void *)(mapping + MAPPING_BYTES - struct_bytes);
    fiber->mapping = mapping;
    fiber->deepest_frame = (char *)fiber;
    fiber->inside.stack = stack;
    fiber->inside.stack_bytes = writable_bytes - struct_bytes;
#ifdef WITH_TSAN
    fiber->inside.tsan_fiber = __tsan_create_fiber(0);
#endif
    prepare_entry(fiber);
    return fiber;
}

void fiber_free(struct fiber *fiber)
{
    if (!fiber)
        return;
    assert(!fiber->function);

    fiber->is_ending = true;
#ifdef WITH_ASAN
    /* ASan frees what it keeps for a stack at the last switch away from it. Its marks on serve()'s
     * frames would outlive the mapping. */
    switch_sides(fiber, &fiber->outside, &fiber->inside);
    ASAN_UNPOISON_MEMORY_REGION((char *)fiber - TRIM_BYTES, TRIM_BYTES);
#endif
#ifdef WITH_TSAN
    __tsan_destroy_fiber(fiber->inside.tsan_fiber);
#endif
    munmap(fiber->mapping, MAPPING_BYTES);
}

bool fiber_resume(struct fiber *fiber)
{
    assert(fiber->function);
    switch_sides(fiber, &fiber->outside, &fiber->inside);
    return !fiber->function;
}

bool fiber_start(struct fiber *fiber, void (*function)(void *argument), void *argument)
{
    assert(!fiber->function);
    fiber->function = function;
    fiber->argument = argument;
    return fiber_resume(fiber);
}

size_t fiber_trim(struct fiber *fiber)
{
    char *stack = stack_of(fiber);
    size_t unused_bytes = (size_t)(fiber->deepest_frame - stack);
    if (unused_bytes > SWITCH_BYTES)
        madvise(stack, (unused_bytes - SWITCH_BYTES) / TRIM_BYTES * TRIM_BYTES, MADV_DONTNEED);
    return fiber->inside.stack_bytes - unused_bytes;
}
