/* The machinery of declare.h. Nothing here is for direct use.
 *
 * GESTA_STRUCT passes over its members three times: DEFINE writes the struct, CHECK the static
 * assertions and TABLE the fields. Each member has a form (one_, optional_, list_, none_ for an
 * empty argument, or bad_), and the macro GESTA_<pass>_<form> does the work. */
#ifndef GESTA_DECLARE_DETAIL_H
#define GESTA_DECLARE_DETAIL_H

#include <gesta/type.h>

/* Each file that has a GESTA_STRUCT calls this before main(), with the definition that the linker
 * kept and its own. If they differ, every later check of a type fails. */
GESTA_API void gesta_type_confirm(const char *tag, const gesta_type *linked, const gesta_type *own);

/* clang-format off */

/* GESTA_PICK_(probe, otherwise) gives x if `probe` expands to `~, x,` and else `otherwise`. */
#define GESTA_PICK_(...) GESTA_SECOND_(__VA_ARGS__, ~)
#define GESTA_SECOND_(first, second, ...) second
#define GESTA_JOIN_(a, b) GESTA_PASTE_(a, b)
#define GESTA_PASTE_(a, b) a##b
#define GESTA_CALL_(macro, ...) macro(__VA_ARGS__)
#define GESTA_UNPACK_(...) __VA_ARGS__
#define GESTA_NOTHING_(...)

/* A member's form. The `()` opens an empty argument as if it were a member without a type. */
#define GESTA_FORM_(member) GESTA_PICK_(GESTA_OPEN_ member (), bad_)
#define GESTA_OPEN_(...) GESTA_OPEN_FIRST_(__VA_ARGS__, , )
#define GESTA_OPEN_FIRST_(first, name, ...) \
    ~, GESTA_PICK_(GESTA_BEGINS_##first, GESTA_PICK_(GESTA_NAMED_##name, one_)),
#define GESTA_NAMED_ ~, bad_, /* (int x), without its comma */
#define GESTA_BEGINS_ ~, none_,
#define GESTA_BEGINS_GESTA_optional_ ~, optional_,
#define GESTA_BEGINS_GESTA_list_ ~, list_,

#define GESTA_IF_ANY_(argument, then, otherwise) \
    GESTA_PICK_(GESTA_JOIN_(GESTA_IS_, GESTA_FORM_(argument))(otherwise), then)
#define GESTA_IS_none_(result) ~, result,

/* f(t, argument) for 64 arguments, of which those that are not given are empty. */
#define GESTA_EACH_(f, t, ...) GESTA_EACH_64_(f, t, __VA_ARGS__, \
    ,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,)
#define GESTA_EACH_64_(f, t, m1, m2, m3, m4, m5, m6, m7, m8, m9, m10, m11, m12, m13, m14, m15, \
    m16, m17, m18, m19, m20, m21, m22, m23, m24, m25, m26, m27, m28, m29, m30, m31, m32, m33, \
    m34, m35, m36, m37, m38, m39, m40, m41, m42, m43, m44, m45, m46, m47, m48, m49, m50, m51, \
    m52, m53, m54, m55, m56, m57, m58, m59, m60, m61, m62, m63, m64, more, ...) f(t, m1) \
    f(t, m2) f(t, m3) f(t, m4) f(t, m5) f(t, m6) f(t, m7) f(t, m8) f(t, m9) f(t, m10) f(t, m11) \
    f(t, m12) f(t, m13) f(t, m14) f(t, m15) f(t, m16) f(t, m17) f(t, m18) f(t, m19) f(t, m20) \
    f(t, m21) f(t, m22) f(t, m23) f(t, m24) f(t, m25) f(t, m26) f(t, m27) f(t, m28) f(t, m29) \
    f(t, m30) f(t, m31) f(t, m32) f(t, m33) f(t, m34) f(t, m35) f(t, m36) f(t, m37) f(t, m38) \
    f(t, m39) f(t, m40) f(t, m41) f(t, m42) f(t, m43) f(t, m44) f(t, m45) f(t, m46) f(t, m47) \
    f(t, m48) f(t, m49) f(t, m50) f(t, m51) f(t, m52) f(t, m53) f(t, m54) f(t, m55) f(t, m56) \
    f(t, m57) f(t, m58) f(t, m59) f(t, m60) f(t, m61) f(t, m62) f(t, m63) f(t, m64) \
    GESTA_IF_ANY_(more, GESTA_TOO_MANY_, GESTA_NOTHING_)()
#define GESTA_TOO_MANY_() gesta_takes_at_most_64_members_or_events

#define GESTA_PASS_(pass, tag, member) \
    GESTA_CALL_(GESTA_JOIN_(pass, GESTA_FORM_(member)), tag, GESTA_UNPACK_ member, )

#define GESTA_DEFINE_(tag, member) GESTA_PASS_(GESTA_DEFINE_, tag, member)
#define GESTA_DEFINE_none_(...)
#define GESTA_DEFINE_bad_(...)
#define GESTA_DEFINE_one_(tag, type, name, ...) type name;
#define GESTA_DEFINE_optional_(tag, form, type, name, ...) \
    type GESTA_PICK_(GESTA_POINTS_##type, const *) name;
#define GESTA_POINTS_const ~, , /* a text is a pointer already */
#define GESTA_DEFINE_list_(tag, form, type, name, count, ...) type const *name; size_t count;

#define GESTA_CHECK_(tag, member) GESTA_PASS_(GESTA_CHECK_, tag, member)
#define GESTA_CHECK_none_(...)
#define GESTA_CHECK_bad_(tag, ...) \
    _Static_assert(0, "struct " #tag ": write each member as (type, name)");
#define GESTA_CHECK_one_(tag, type, name, ...) { \
    enum { /* named, or Clang would print each expression in full */ \
        gesta_is_storable_ = GESTA_KIND_(*(type *)0) != GESTA_KIND_UNSUPPORTED, \
        gesta_is_single_ = sizeof(struct { type name; }) == sizeof(type) \
    }; \
    _Static_assert(gesta_is_single_, \
        #tag "." #name ": an array cannot be stored; use const char * for a text, and " \
        "GESTA_LIST_OF for a list"); \
    _Static_assert(gesta_is_storable_ || !gesta_is_single_, \
        #tag "." #name ": " #type " cannot be stored; use double for a float, int8_t for a char, " \
        "gesta_bytes for binary data, and GESTA_OPTIONAL_OF or GESTA_LIST_OF in place of a *"); }
#define GESTA_CHECK_optional_(tag, form, ...) GESTA_CHECK_one_(tag, __VA_ARGS__)
#define GESTA_CHECK_list_(tag, form, ...) GESTA_CHECK_one_(tag, __VA_ARGS__)

#define GESTA_TABLE_(tag, member) GESTA_PASS_(GESTA_TABLE_, tag, member)
#define GESTA_TABLE_none_(...)
#define GESTA_TABLE_bad_(...)
#define GESTA_TABLE_one_(tag, type, name, ...) \
    GESTA_FIELD_(tag, name, GESTA_IMPLIED_(type) __VA_ARGS__),
#define GESTA_TABLE_optional_(tag, form, type, name, ...) \
    GESTA_OPTIONAL_(tag, name, GESTA_IMPLIED_(type) __VA_ARGS__),
#define GESTA_TABLE_list_(tag, form, type, name, count, ...) \
    GESTA_LIST_(tag, name, count, GESTA_IMPLIED_(type) __VA_ARGS__),

/* The options that need no saying. For `struct line` they include `.of = &line_type`. */
#define GESTA_IMPLIED_(type) .declared = true, GESTA_PICK_(GESTA_NESTS_##type, GESTA_NOTHING_)(type)
#define GESTA_NESTS_struct ~, GESTA_OF_,
#define GESTA_OF_(type) .of = &GESTA_JOIN_(GESTA_WITHOUT_##type, _type),
#define GESTA_WITHOUT_struct

#define GESTA_STRUCT_(tag, name, first, ...) \
    GESTA_IF_ANY_(first, GESTA_WITH_MEMBERS_, GESTA_NO_MEMBERS_)(tag, name, first, __VA_ARGS__)
#define GESTA_MEMBERS_(tag, ...) struct tag { GESTA_EACH_(GESTA_DEFINE_, tag, __VA_ARGS__) }

#ifdef __cplusplus
#define GESTA_WITH_MEMBERS_(tag, name, ...) \
    GESTA_MEMBERS_(tag, __VA_ARGS__); GESTA_API const gesta_type tag##_type
#define GESTA_NO_MEMBERS_(tag, ...) struct tag; GESTA_API const gesta_type tag##_type
#else
#define GESTA_WITH_MEMBERS_(tag, name, ...) \
    GESTA_MEMBERS_(tag, __VA_ARGS__); \
    __attribute__((unused)) static void gesta_check_##tag##_(void) \
    { \
        GESTA_EACH_(GESTA_CHECK_, tag, __VA_ARGS__) \
    } \
    GESTA_API const gesta_type tag##_type __attribute__((weak)); \
    static const gesta_field gesta_fields_##tag##_[] = { \
        GESTA_EACH_(GESTA_TABLE_, tag, __VA_ARGS__)}; \
    GESTA_LINK_(tag, name, sizeof(struct tag), gesta_fields_##tag##_, \
                sizeof gesta_fields_##tag##_ / sizeof(gesta_field))
#define GESTA_NO_MEMBERS_(tag, name, ...) \
    struct tag; \
    GESTA_API const gesta_type tag##_type __attribute__((weak)); \
    GESTA_LINK_(tag, name, 0, NULL, 0)
#endif

/* A type is known by its address, so the definition is weak: of those in all the files that include
 * a header, the linker keeps one. It would as readily merge two different types with one tag. */
#define GESTA_LINK_(tag, ...) \
    __attribute__((constructor)) static void gesta_confirm_##tag##_(void) \
    { \
        gesta_type_confirm(#tag, &tag##_type, &(const gesta_type){__VA_ARGS__}); \
    } \
    const gesta_type tag##_type = {__VA_ARGS__}

/* The library calls the untyped function, which calls the typed one that the user writes. */
#define GESTA_UNUSED_(parameter) parameter __attribute__((unused))
#define GESTA_HANDLER_(tag, unit, command) \
    struct tag; \
    static gesta_status handle_##tag(gesta_unit *(unit), const struct tag *(command)); \
    static gesta_status gesta_handle_##tag##_(gesta_unit *gesta_unit_, gesta_value gesta_value_) \
    { \
        return handle_##tag(gesta_unit_, GESTA_AS(gesta_value_, tag)); \
    } \
    static gesta_status handle_##tag(gesta_unit *GESTA_UNUSED_(unit), \
                                     const struct tag *GESTA_UNUSED_(command))
#define GESTA_APPLY_(tag, state, event, arena) \
    static void apply_##tag(struct tag *(state), gesta_value event, gesta_arena *(arena)); \
    static void gesta_apply_##tag##_(void *gesta_state_, gesta_value gesta_event_, \
                                     gesta_arena *gesta_arena_) \
    { \
        apply_##tag(gesta_state_, gesta_event_, gesta_arena_); \
    } \
    static void apply_##tag(struct tag *GESTA_UNUSED_(state), gesta_value GESTA_UNUSED_(event), \
                            gesta_arena *GESTA_UNUSED_(arena))
#define GESTA_KEYS_(tag, key, sets, state) \
    static void keys_##tag##_##key(gesta_sets *(sets), const struct tag *(state)); \
    static gesta_status gesta_keys_##tag##_##key##_(gesta_sets *gesta_sets_, \
                                                    const void *gesta_state_) \
    { \
        keys_##tag##_##key(gesta_sets_, gesta_state_); \
        return GESTA_OK; /* a failure has stuck to the unit */ \
    } \
    static void keys_##tag##_##key(gesta_sets *(sets), const struct tag *GESTA_UNUSED_(state))

#define GESTA_ADDRESS_(unused, tag) GESTA_IF_ANY_(tag, GESTA_TYPE_OF_, GESTA_NOTHING_)(tag)
#define GESTA_TYPE_OF_(tag) &tag##_type,
#define GESTA_SET_(domain, tag, key, declaration) \
    do { \
        gesta_domain *gesta_domain_ = (domain); \
        declaration; \
        gesta_on_state(gesta_domain_, &tag##_type, gesta_keys_##tag##_##key##_, \
                       GESTA_TYPES(&key##_type)); \
    } while (0)

/* clang-format on */

#endif
