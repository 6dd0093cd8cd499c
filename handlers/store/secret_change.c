#include "handlers/store/secret_change.h"

#include "lib/db/erasure.h"

enum {
    PAGE_KEYS = 1000
};

/* In place. Keys that the previous secret does not unwrap are done already, and are left out. */
static void rewrap(const struct binding *binding, struct wrapped_keys *keys)
{
    size_t kept = 0;
    for (size_t i = 0; i < keys->count; i++) {
        struct cipher_key key;
        if (cipher_unwrap(&binding->previous_wrapper, &keys->list[i], &key))
            keys->list[kept++] = cipher_wrap(&binding->wrapper, keys->list[i].subject, &key);
    }
    keys->count = kept;
}

gesta_status secret_change_finish(gesta_store *store, gesta_error *error)
{
    struct rewrap_step step = {.secret_check = store->binding.secret_check, .most = PAGE_KEYS};
    gesta_arena step_arena = {0};
    for (;;) {
        gesta_arena page_arena = {0};
        struct wrapped_keys page = {0};
        gesta_status status = db_rewrap_keys(&store->db, &step, &page_arena, &page,
                                             store_deadline_us(store, NULL), error);
        arena_free(&step_arena);
        if (status || !page.count) {
            arena_free(&page_arena);
            return status;
        }

        step.after = page.list[page.count - 1].subject;
        rewrap(&store->binding, &page);
        step.rewrapped = page;
        step_arena = page_arena;
    }
}
