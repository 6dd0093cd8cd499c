/* Declaring a domain so that the compiler checks it.
 *
 * GESTA_STRUCT defines a command, an event, a reply, a state or a key. This one defines
 * `struct order_placed` and its field table, `order_placed_type`:
 *
 *     GESTA_STRUCT(order_placed, "OrderPlaced",
 *                  (gesta_id, customer),
 *                  (const char *, address, .personal = true),
 *                  (enum speed, speed, .names = GESTA_NAMES("Normal", "Express")),
 *                  GESTA_OPTIONAL_OF(int64_t, discount),
 *                  GESTA_LIST_OF(struct line, lines, line_count));
 *
 * The other macros here name a type by its tag, `order_placed`, and give pointers of that type.
 * Each is one call of domain.h or unit.h, which say what it does, and the two styles mix freely. */
#ifndef GESTA_DECLARE_H
#define GESTA_DECLARE_H

#include <gesta/declare_detail.h>
#include <gesta/unit.h>

/* GESTA_STRUCT(tag, "Name", member...): at file scope, in a source file or in a header that any
 * number of files include. A tag names one type in the whole program; if two files declare it
 * differently, opening a store or checking a scenario says so. C++ can include the header, so long
 * as one C file does too.
 *
 * There may be 0 to 64 members. Each is `(type, name, option...)` or one of the three macros below.
 * type.h lists the types and the options. A type written `struct TAG` needs no `.of`. */
#define GESTA_STRUCT(tag, ...) GESTA_STRUCT_(tag, __VA_ARGS__, , )

/* GESTA_OPTIONAL_OF(type, name, option...): `const type *name`, which is NULL when absent. For a
 * text, whose type is `const char *`, the member is the text itself. */
#define GESTA_OPTIONAL_OF(...) (GESTA_optional_, __VA_ARGS__)

/* GESTA_LIST_OF(type, name, count, option...): `const type *name` and `size_t count`. */
#define GESTA_LIST_OF(...) (GESTA_list_, __VA_ARGS__)

/* A text part of a key, compared as GESTA_EXACT or GESTA_FOLDED. NULL means absent. */
#define GESTA_KEY_TEXT(name, how) GESTA_OPTIONAL_OF(const char *, name, .match = (how))

/* Each of the next three begins a function, whose body follows in braces. The arguments after the
 * tags name its parameters. Wire it in the same file: the compiler warns of one that is not. */

/* `gesta_status handle_TAG(gesta_unit *unit, const struct TAG *command)` decides a command. */
#define GESTA_HANDLER(tag, unit, command) GESTA_HANDLER_(tag, unit, command)

/* `void apply_TAG(struct TAG *state, gesta_value event, gesta_arena *arena)` changes a state by one
 * event, as gesta_apply describes. */
#define GESTA_APPLY(tag, state, event, arena) GESTA_APPLY_(tag, state, event, arena)

/* `void keys_TAG_KEY(gesta_sets *sets, const struct TAG *state)` inserts all the keys of one set
 * that a state holds. Those that it held before and does not insert are released. */
#define GESTA_KEYS(tag, key, sets, state) GESTA_KEYS_(tag, key, sets, state)

/* Wiring. */

/* GESTA_AGGREGATE(domain, tag, event...): an aggregate type, with its GESTA_APPLY and the tags of
 * up to 64 events. */
#define GESTA_AGGREGATE(domain, tag, ...)                      \
    gesta_aggregate(domain, &tag##_type, gesta_apply_##tag##_, \
                    (const gesta_type *const[]){GESTA_EACH_(GESTA_ADDRESS_, , __VA_ARGS__) NULL})

/* A command, with its GESTA_HANDLER. */
#define GESTA_COMMAND(domain, tag) gesta_on_command(domain, &tag##_type, gesta_handle_##tag##_)

/* A constraint or an index of an aggregate type, with its GESTA_KEYS. */
#define GESTA_CONSTRAINT(domain, tag, key, reason) \
    GESTA_SET_(domain, tag, key, gesta_constraint(gesta_domain_, &tag##_type, &key##_type, reason))
#define GESTA_INDEX(domain, tag, key) \
    GESTA_SET_(domain, tag, key, gesta_index(gesta_domain_, &tag##_type, &key##_type))

/* In a handler. */

/* These give a `const struct TAG *`, which the compiler will not take for another struct's. */
#define GESTA_CREATE(unit, tag, id) ((const struct tag *)gesta_create(unit, &tag##_type, id))
#define GESTA_LOAD(unit, tag, id) ((const struct tag *)gesta_load(unit, &tag##_type, id))
#define GESTA_GET(unit, tag, id) ((const struct tag *)gesta_get(unit, &tag##_type, id))

/* These make a value and use it at once, so it cannot outlive its block as a GESTA_VALUE can:
 * GESTA_EMIT(unit, user, renamed, .login = "ada"). */
#define GESTA_EMIT(unit, state, tag, ...) gesta_emit(unit, state, GESTA_VALUE(tag, __VA_ARGS__))
#define GESTA_INSERT(sets, key, ...) gesta_set_insert(sets, GESTA_VALUE(key, __VA_ARGS__))

#endif
