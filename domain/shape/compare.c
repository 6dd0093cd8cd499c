/* Whether one shape can read what another wrote. */
#include "domain/shape/shape.h"

#include "domain/base/arena.h"
#include "domain/base/error.h"
#include "domain/type/field.h"

#define NEW_VERSION "give the type a new name and read the old one with gesta_upcast()"

/* A struct of each shape, by its place there. */
struct pair {
    size_t writer, reader;
};

struct field {
    const char *type, *name;
    const json_t *properties; /* as shape.c describes them; NULL if there is no such field */
};

struct comparison {
    const json_t *writer, *reader;
    gesta_arena arena;
    struct pair *pairs; /* each once, so that recursive types end */
    size_t pair_count;
    struct field blank;  /* one that the reader would leave empty, with no fallback to say so */
    struct field unread; /* one that the writer stores and the reader ignores */
    enum misfit misfit;
    gesta_error *why;
};

static const json_t *property(struct field field, const char *name)
{
    return json_object_get(field.properties, name);
}

static const char *text_of(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

static json_int_t number(struct field field, const char *name)
{
    return json_integer_value(property(field, name));
}

static bool is_kind(struct field field, const char *kind)
{
    return strcmp(text_of(field.properties, "kind"), kind) == 0;
}

static bool has_default(struct field field)
{
    return property(field, "fallback") &&
           strcmp(text_of(field.properties, "fallback"), "null") != 0;
}

static bool may_be_left_out(struct field written)
{
    return property(written, "optional") && !has_default(written);
}

__attribute__((format(printf, 4, 5))) static void
report(struct comparison *c, enum misfit misfit, struct field field, const char *format, ...)
{
    if (misfit <= c->misfit)
        return;
    c->misfit = misfit;
    va_list args;
    va_start(args, format);
    error_vset(c->why, GESTA_INCOMPATIBLE, format, args);
    va_end(args);
    error_wrap(c->why, GESTA_INCOMPATIBLE, "%s.%s", field.type, field.name);
}

static void add_pair(struct comparison *c, struct pair pair)
{
    for (size_t i = 0; i < c->pair_count; i++)
        if (c->pairs[i].writer == pair.writer && c->pairs[i].reader == pair.reader)
            return;
    if (ARENA_PUSH(&c->arena, c->pairs, c->pair_count))
        c->pairs[c->pair_count - 1] = pair;
}

static void compare_names(struct comparison *c, struct field written, struct field read)
{
    const json_t *known = property(read, "names");
    for (size_t i = 0; i < json_array_size(property(written, "names")); i++) {
        const json_t *name = json_array_get(property(written, "names"), i);
        size_t j = 0;
        while (j < json_array_size(known) && !json_equal(name, json_array_get(known, j)))
            j++;
        if (j == json_array_size(known) && json_is_string(name))
            report(c, MISFIT_LOUD, read,
                   "the value \"%s\" has gone; keep it in .names, or " NEW_VERSION,
                   json_string_value(name));
    }
}

static void compare_other_kinds(struct comparison *c, struct field written, struct field read)
{
    bool is_number = is_kind(written, "integer") && is_kind(read, "double");
    bool is_string = is_kind(written, "enum") || is_kind(written, "id") || is_kind(written, "time");
    if (is_kind(read, "json") || (is_string && is_kind(read, "text")) ||
        (is_number && number(written, "max") <= (json_int_t)1 << 53))
        return;
    bool is_base64 = (is_kind(written, "bytes") && is_kind(read, "text")) ||
                     (is_kind(written, "text") && is_kind(read, "bytes"));
    report(c, is_number || is_base64 ? MISFIT_SILENT : MISFIT_LOUD, read,
           "it is stored as %s but read as %s; change it back, or " NEW_VERSION,
           text_of(written.properties, "kind"), text_of(read.properties, "kind"));
}

static void compare_values(struct comparison *c, struct field written, struct field read)
{
    if (!is_kind(read, text_of(written.properties, "kind")))
        compare_other_kinds(c, written, read);
    else if (is_kind(read, "struct"))
        add_pair(c, (struct pair){(size_t)number(written, "of"), (size_t)number(read, "of")});
    else if (is_kind(read, "enum"))
        compare_names(c, written, read);
    else if (number(written, "min") < number(read, "min") ||
             number(written, "max") > number(read, "max"))
        report(c, MISFIT_LOUD, read,
               "its integer cannot hold all stored values; widen it, or " NEW_VERSION);
}

static void compare_fields(struct comparison *c, struct field written, struct field read)
{
    bool is_filled = may_be_left_out(written) && property(read, "fallback");
    if (property(written, "list") != property(read, "list"))
        report(c, MISFIT_LOUD, read, "it is stored as %s; change it back, or " NEW_VERSION,
               property(written, "list") ? "a list" : "one value");
    else if (property(written, "optional") && !property(read, "optional") && !is_filled)
        report(c, MISFIT_LOUD, read, "it is stored as an optional; keep it so, or %s",
               may_be_left_out(written) ? "add a .fallback" : NEW_VERSION);
    else if (is_filled && property(read, "optional") && has_default(read))
        report(c, MISFIT_SILENT, read,
               "where it was stored as absent it would read as its .fallback; drop that, "
               "or " NEW_VERSION);
    /* A struct with personal texts is marked too, since it could be read whole as JSON. */
    if (property(written, "personal") && !property(read, "personal") && !is_kind(read, "struct"))
        report(c, MISFIT_SILENT, read,
               "it is stored encrypted and would be read as it is; keep its text .personal");
    compare_values(c, written, read);
}

/* The struct at a place in a shape, with its fields as the properties. */
static struct field struct_at(const json_t *shape, size_t place)
{
    const json_t *type = json_array_get(shape, place);
    return (struct field){text_of(type, "name"), NULL, json_object_get(type, "fields")};
}

/* Moves `*field`, which starts as zeros, to the struct's next. False after the last. */
static bool next_field(struct field type, struct field *field)
{
    json_t *fields = (json_t *)type.properties;
    void *at = field->name ? json_object_iter_next(fields, json_object_key_to_iter(field->name))
                           : json_object_iter(fields);
    *field = (struct field){type.type, json_object_iter_key(at), json_object_iter_value(at)};
    return field->name;
}

static bool is_read(struct field reader, const char *name)
{
    for (struct field read = {0}; next_field(reader, &read);)
        if (strcmp(read.name, name) == 0 || strcmp(text_of(read.properties, "was"), name) == 0)
            return true;
    return false;
}

static void suspect_rename(struct comparison *c, struct field read, struct field written)
{
    report(c, MISFIT_SILENT, read,
           "it is not stored, while %s.%s is and would be ignored; if it was renamed add .was = "
           "\"%s\", and if it is new %s",
           written.type, written.name, written.name,
           property(read, "fallback") ? "keep the old field too" : "add .fallback = \"null\"");
}

static void compare_missing(struct comparison *c, struct field writer, struct field reader,
                            struct field read)
{
    if (!property(read, "fallback")) {
        if (!property(read, "optional") && !property(read, "list")) {
            report(
                c, MISFIT_LOUD, read,
                "it is not stored; if it was renamed add .was, and if it is new add a .fallback");
            return;
        }
        c->blank = read;
    }

    /* A fallback marks a field as new. But an unread stored field of the same kind and with the
     * same fallback suggests a rename that lacks its .was. */
    for (struct field written = {0}; next_field(writer, &written);) {
        if (is_read(reader, written.name))
            continue;
        if (strcmp(text_of(written.properties, "was"), read.name) == 0)
            report(c, MISFIT_SILENT, read, "a later program stores it as \"%s\"; upgrade this one",
                   written.name);
        else if (json_equal(property(written, "fallback"), property(read, "fallback")) &&
                 is_kind(read, text_of(written.properties, "kind")))
            suspect_rename(c, read, written);
    }
}

static void compare_structs(struct comparison *c, struct pair pair)
{
    struct field writer = struct_at(c->writer, pair.writer);
    struct field reader = struct_at(c->reader, pair.reader);
    for (struct field field = {0}; next_field(reader, &field);) {
        const char *was = text_of(field.properties, "was");
        struct field same = {writer.type, field.name, property(writer, field.name)};
        struct field former = {writer.type, was, property(writer, was)};
        if (same.properties)
            compare_fields(c, same, field);
        if (former.properties && (!same.properties || may_be_left_out(same)))
            compare_fields(c, former, field);
        if (!same.properties && !former.properties)
            compare_missing(c, writer, reader, field);
    }
    for (struct field field = {0}; next_field(writer, &field);)
        if (!is_read(reader, field.name))
            c->unread = field;
}

gesta_status shape_compare(const json_t *writer, const json_t *reader, enum misfit *misfit,
                           gesta_error *why)
{
    struct comparison c = {.writer = writer, .reader = reader, .why = why};
    add_pair(&c, (struct pair){0, 0});
    for (size_t i = 0; i < c.pair_count; i++)
        compare_structs(&c, c.pairs[i]);
    if (c.blank.name && c.unread.name) /* in any two structs: a field can move */
        suspect_rename(&c, c.blank, c.unread);
    *misfit = c.misfit;
    bool failed = c.arena.failed;
    arena_free(&c.arena);
    return failed ? error_no_memory(why) : GESTA_OK;
}
