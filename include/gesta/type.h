/* Commands, events, replies, states and keys are plain structs, each described by a field table.
 * GESTA_STRUCT, in declare.h, defines both at once. The macros here describe a struct that exists:
 *
 *     struct order_placed {
 *         gesta_id customer;
 *         const char *note;
 *         const struct line *lines;
 *         size_t line_count;
 *     };
 *     GESTA_TYPE(order_placed, "OrderPlaced",
 *                GESTA_FIELD(order_placed, customer),
 *                GESTA_OPTIONAL(order_placed, note),
 *                GESTA_LIST(order_placed, lines, line_count, .of = &line_type));
 *
 * List every member. The names of types, members and enum values are stored with the events.
 * The macros need C11 or later. C++ cannot use those that make field tables or values: it calls
 * the functions with a gesta_value made by hand, of a type that a C file defines.
 *
 *     member                  JSON
 *     bool                    true or false
 *     any integer type        an integer; unsigned values above INT64_MAX are refused
 *     double                  a number; NaN and infinities are refused
 *     const char *            a string; must be UTF-8
 *     gesta_id                a UUID string
 *     gesta_time              an RFC 3339 string
 *     gesta_bytes             a base64 string
 *     gesta_json              any JSON value
 *     an enum, with .names    the value's name
 *     a struct, with .of      an object */
#ifndef GESTA_TYPE_H
#define GESTA_TYPE_H

#include <gesta/error.h>
#include <gesta/id.h>
#include <gesta/time.h>

typedef struct gesta_bytes {
    const void *data;
    size_t size;
} gesta_bytes;

/* A JSON value of any shape. The value is kept, not its spelling: it comes back compact. Integers
 * must fit in 64 bits, other numbers are kept as doubles, and no object may repeat a name. */
typedef struct gesta_json {
    const char *text;
} gesta_json;

typedef enum gesta_kind {
    GESTA_KIND_STRUCT,
    GESTA_KIND_BOOL,
    GESTA_KIND_SIGNED,
    GESTA_KIND_UNSIGNED,
    GESTA_KIND_DOUBLE,
    GESTA_KIND_TEXT,
    GESTA_KIND_ID,
    GESTA_KIND_TIME,
    GESTA_KIND_BYTES,
    GESTA_KIND_JSON,
    GESTA_KIND_UNSUPPORTED /* any other C type: a wiring mistake */
} gesta_kind;

typedef enum gesta_shape {
    GESTA_SHAPE_ONE,
    GESTA_SHAPE_OPTIONAL,
    GESTA_SHAPE_LIST
} gesta_shape;

/* How a text part of a key compares. There is no default: logins fold, tokens must not. */
typedef enum gesta_match {
    GESTA_NO_MATCH,
    GESTA_EXACT, /* byte for byte */
    GESTA_FOLDED /* after NFKC_Casefold and trimming of outer white space */
} gesta_match;

/* Made by the macros below. Only the members from `of` on are yours to set. */
typedef struct gesta_field {
    const char *name;
    size_t offset;
    size_t size;         /* of one value */
    size_t count_offset; /* of a list's count */
    gesta_kind kind;
    gesta_shape shape;
    gesta_match match;
    bool declared;               /* by GESTA_STRUCT, so its table cannot lack a member */
    const struct gesta_type *of; /* the type of a struct member */
    const char *const *names;    /* an enum's names for 0, 1, 2 and so on, then NULL */
    const char *was;             /* a former name, under which the member is read too */
    const char *fallback;        /* the value of a missing member, as JSON: "0", "\"EUR\"" */
    bool personal;               /* a text that is stored encrypted: see personal.h */
    bool is_writable_;           /* the macros' own: the member is a `char *` */
    const char *subject;         /* the id field that says whose it is, or a struct's texts are */
} gesta_field;

typedef struct gesta_type {
    const char *name;
    size_t size;
    const gesta_field *fields;
    size_t field_count;
} gesta_type;

/* A struct together with its type. It borrows `data`. */
typedef struct gesta_value {
    const gesta_type *type;
    const void *data;
} gesta_value;

/* Defines `const gesta_type TAG_type` for `struct TAG`, at file scope. `static` may precede it. */
#define GESTA_TYPE(tag, name, ...)                                                               \
    const gesta_type tag##_type = {name, sizeof(struct tag), (const gesta_field[]){__VA_ARGS__}, \
                                   sizeof((const gesta_field[]){__VA_ARGS__}) /                  \
                                       sizeof(gesta_field)}

/* The same for a type without fields, which needs no struct. */
#define GESTA_EMPTY_TYPE(tag, name) const gesta_type tag##_type = {name, 0, NULL, 0}

/* GESTA_FIELD(tag, member[, .of = … | .names = …]): a member that always has a value. */
#define GESTA_FIELD(...) GESTA_FIELD_(__VA_ARGS__, )

/* GESTA_OPTIONAL(tag, member[, …]): a `const char *`, or a pointer to a value of any other kind.
 * NULL means absent. */
#define GESTA_OPTIONAL(...) GESTA_OPTIONAL_(__VA_ARGS__, )

/* GESTA_LIST(tag, member, count[, …]): a pointer to as many values as the size_t `count` says. */
#define GESTA_LIST(...) GESTA_LIST_(__VA_ARGS__, )

/* A text part of a key, GESTA_EXACT or GESTA_FOLDED. NULL means absent. A key's other parts are
 * fields or optionals of bool, integer, enum, id, time or bytes. */
#define GESTA_KEY(tag, member, how) GESTA_OPTIONAL(tag, member, .match = (how))

/* A value that lives until the end of the enclosing block: GESTA_VALUE(renamed, .login = "ada").
 * The body of an `if` or a loop is a block, even without braces. Pass the value straight to a call,
 * or keep it with gesta_value_copy(). A compiler may not warn of a value that has outlived its
 * block. In a program that GCC built with -fsanitize=address, it is refused with GESTA_INVALID. */
#define GESTA_VALUE(tag, ...) ((gesta_value){&tag##_type, &(const struct tag){__VA_ARGS__}})
#define GESTA_EMPTY(tag) ((gesta_value){&tag##_type, NULL})

/* The value's struct if it has this type, else NULL. For a type without fields, a pointer that is
 * good only for testing. */
#define GESTA_AS(value, tag) ((const struct tag *)gesta_value_as(value, &tag##_type))

/* A list of types: GESTA_TYPES(&opened_type, &closed_type). */
#define GESTA_TYPES(...) ((const gesta_type *const[]){__VA_ARGS__, NULL})

GESTA_API const void *gesta_value_as(gesta_value value, const gesta_type *type);

/* Writes compact JSON to `*json`, which the caller passes to free(). A NULL text that is not
 * optional, as a state may have, is written as null. On failure `*json` is NULL: GESTA_INVALID
 * names the field that cannot be written; GESTA_MISUSE, the fault in a field table. */
GESTA_API GESTA_CHECKED gesta_status gesta_value_to_json(gesta_value value, char **json,
                                                         gesta_error *error);

/* Copies a value and all that it points to, for gesta_value_free(). On failure `*copy` is zeros:
 * GESTA_INVALID names the field that cannot be read; GESTA_MISUSE, the fault in a field table. */
GESTA_API GESTA_CHECKED gesta_status gesta_value_copy(gesta_value value, gesta_value *copy,
                                                      gesta_error *error);

/* Frees a copy, reply or state that the library handed over, with all that it points to. A zeroed
 * value is ignored. */
GESTA_API void gesta_value_free(gesta_value value);

/* The rest of this file is the macros' machinery. */
/* clang-format off */
#define GESTA_MEMBER_(tag, member) (((struct tag *)0)->member)
/* What the member points to, without the load from null that static analysers would report. */
#define GESTA_TARGET_(tag, member) (*(__typeof__(&*GESTA_MEMBER_(tag, member)))0)
#define GESTA_KIND_(x) _Generic((x), \
    bool: GESTA_KIND_BOOL, \
    signed char: GESTA_KIND_SIGNED, unsigned char: GESTA_KIND_UNSIGNED, \
    short: GESTA_KIND_SIGNED, unsigned short: GESTA_KIND_UNSIGNED, \
    int: GESTA_KIND_SIGNED, unsigned: GESTA_KIND_UNSIGNED, \
    long: GESTA_KIND_SIGNED, unsigned long: GESTA_KIND_UNSIGNED, \
    long long: GESTA_KIND_SIGNED, unsigned long long: GESTA_KIND_UNSIGNED, \
    double: GESTA_KIND_DOUBLE, \
    gesta_id: GESTA_KIND_ID, gesta_time: GESTA_KIND_TIME, \
    gesta_bytes: GESTA_KIND_BYTES, gesta_json: GESTA_KIND_JSON, \
    default: GESTA_TEXT_OR_STRUCT_(x))
/* By address, so that an array of char does not pass for a pointer. Structs are told by their
 * class, so that a pointer, an array or a union cannot pass for one of the same size. */
#define GESTA_TEXT_OR_STRUCT_(x) _Generic(&(x), \
    const char **: GESTA_KIND_TEXT, const char *const *: GESTA_KIND_TEXT, \
    char **: GESTA_KIND_TEXT, char *const *: GESTA_KIND_TEXT, \
    default: __builtin_classify_type(x) == __builtin_classify_type(*(gesta_id *)0) \
        ? GESTA_KIND_STRUCT : GESTA_KIND_UNSUPPORTED)
#define GESTA_WRITABLE_(tag, member) \
    _Generic(GESTA_MEMBER_(tag, member), char *: true, default: false)
#define GESTA_FIELD_(tag, member, ...) { \
    .name = #member, .offset = offsetof(struct tag, member), \
    .size = sizeof(__typeof__(GESTA_MEMBER_(tag, member))), \
    .is_writable_ = GESTA_WRITABLE_(tag, member), \
    .kind = GESTA_KIND_(GESTA_MEMBER_(tag, member)), __VA_ARGS__}
#define GESTA_OPTIONAL_(tag, member, ...) { \
    .name = #member, .offset = offsetof(struct tag, member), .shape = GESTA_SHAPE_OPTIONAL, \
    .size = sizeof(__typeof__(GESTA_TARGET_(tag, member))) + GESTA_POINTER_(tag, member), \
    .is_writable_ = GESTA_WRITABLE_(tag, member), \
    .kind = _Generic(GESTA_TARGET_(tag, member), char: GESTA_KIND_TEXT, \
                     default: GESTA_KIND_(GESTA_TARGET_(tag, member))), __VA_ARGS__}
#define GESTA_LIST_(tag, member, count, ...) { \
    .name = #member, .offset = offsetof(struct tag, member), .shape = GESTA_SHAPE_LIST, \
    .size = sizeof(__typeof__(GESTA_TARGET_(tag, member))) + GESTA_POINTER_(tag, member), \
    .count_offset = _Generic(GESTA_MEMBER_(tag, count), size_t: offsetof(struct tag, count)), \
    .kind = GESTA_KIND_(GESTA_TARGET_(tag, member)), __VA_ARGS__}
/* Zero for a pointer. An array stops the compiler here. */
#define GESTA_POINTER_(tag, member) _Generic(&GESTA_MEMBER_(tag, member), \
    __typeof__(&*GESTA_MEMBER_(tag, member)) *: 0, \
    __typeof__(&*GESTA_MEMBER_(tag, member)) const *: 0)
/* clang-format on */

#endif
