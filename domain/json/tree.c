/* jansson seeds its hash tables on first use, atomically, so threads need no set-up here. */
#include "domain/json/tree.h"

#include "domain/base/error.h"

#include <errno.h>
#include <float.h>
#include <langinfo.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

/* jansson takes the decimal point from localeconv(), whose answer all threads share, and aborts if
 * it is not this thread's or is longer than a byte. So it runs in the process's locale, on which
 * threads agree, or in "C" if that will not do. */
struct numeric_locale {
    locale_t callers, plain;
};

static struct numeric_locale locale_enter(void)
{
    struct numeric_locale locale = {uselocale(LC_GLOBAL_LOCALE), NULL};
    if (strlen(nl_langinfo(RADIXCHAR)) != 1) {
        locale.plain = newlocale(LC_ALL_MASK, "C", NULL);
        uselocale(locale.plain);
    }
    return locale;
}

static void locale_leave(struct numeric_locale locale)
{
    uselocale(locale.callers);
    if (locale.plain)
        freelocale(locale.plain);
}

/* When jansson cannot grow a token's buffer it drops the byte and goes on: a text comes out
 * changed, or lacks the quote that would stop its copy. Only errno tells, and each number clears
 * that. So the text is fed in pieces that end before each quote and after each number. */
struct feed {
    struct json_text json;
    size_t at;
    bool is_out_of_memory;
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static size_t feed_piece(void *piece, size_t room, void *context)
{
    struct feed *feed = context;
    feed->is_out_of_memory |= errno == ENOMEM;
    const char *text = feed->json.text + feed->at;
    size_t most = feed->json.size - feed->at < room ? feed->json.size - feed->at : room;
    if (feed->is_out_of_memory || !most)
        return 0;
    size_t size = 1;
    while (size < most && text[size] != '"' && !(is_digit(text[size - 1]) && !is_digit(text[size])))
        size++;
    memcpy(piece, text, size);
    feed->at += size;
    return size;
}

/* malloc() may set errno and still succeed, so parse again as long as each attempt gets further. */
static gesta_status load(struct json_text json, size_t flags, json_t **root, json_error_t *cause)
{
    for (size_t reached = 0;;) {
        struct feed feed = {.json = json};
        struct numeric_locale locale = locale_enter();
        errno = 0;
        *root =
            json_load_callback(feed_piece, &feed, flags | JSON_DECODE_ANY | JSON_ALLOW_NUL, cause);
        feed.is_out_of_memory |= errno == ENOMEM || (!*root && !cause->text[0]);
        locale_leave(locale);
        if (!feed.is_out_of_memory)
            return *root ? GESTA_OK : GESTA_INVALID;
        json_decref(*root);
        *root = NULL;
        if (feed.at <= reached)
            return GESTA_FAILED;
        reached = feed.at;
    }
}

static bool is_long_integer(const char *token, size_t size)
{
    const char *largest = *token == '-' ? "-9223372036854775808" : "9223372036854775807";
    for (size_t i = *token == '-' ? 1 : 0; i < size; i++)
        if (token[i] < '0' || token[i] > '9')
            return false;
    return size > strlen(largest) || (size == strlen(largest) && memcmp(token, largest, size) > 0);
}

/* jansson refuses a whole text for one integer beyond 64 bits, even in a member that is skipped or
 * is a double. This copies the text with ".0" after each of those, and gives the new size. */
static size_t respell_long_integers(struct json_text json, char *out)
{
    size_t size = 0;
    size_t token = 0;
    bool quoted = false;
    for (size_t i = 0; i < json.size; i++) {
        char c = json.text[i];
        out[size++] = c;
        if (quoted && c == '\\' && i + 1 < json.size)
            out[size++] = json.text[++i];
        else if (c == '"')
            quoted = !quoted;
        if (quoted || strchr("[:, \t\r\n", c))
            token = i + 1;
        else if ((i + 1 == json.size || strchr("]}, \t\r\n", json.text[i + 1])) &&
                 is_long_integer(json.text + token, i + 1 - token)) {
            out[size++] = '.';
            out[size++] = '0';
        }
    }
    return size;
}

gesta_status json_tree_parse(struct json_text json, size_t flags, const struct path *path,
                             struct json_tree *tree, gesta_error *error)
{
    *tree = (struct json_tree){0};
    if (!json.text || !json.size)
        return PATH_INVALID(error, path, "not valid JSON: the text is empty");
    if (memchr(json.text, '\0', json.size)) /* jansson skips one that follows a number */
        return PATH_INVALID(error, path, "not valid JSON: it has a NUL byte");
    json_error_t cause;
    gesta_status status = load(json, flags, &tree->root, &cause);
    if (status == GESTA_INVALID && json_error_code(&cause) == json_error_numeric_overflow) {
        char *copy = malloc(json.size + json.size / 8 + 2);
        if (!copy)
            return error_no_memory(error);
        tree->rounded = true;
        json = (struct json_text){copy, respell_long_integers(json, copy)};
        status = load(json, flags, &tree->root, &cause);
        free(copy);
    }
    if (status == GESTA_INVALID && json_error_code(&cause) == json_error_invalid_utf8)
        return PATH_INVALID(error, path, "not valid JSON at byte %d: the text is not UTF-8 (%s)",
                            cause.position, cause.text);
    if (status == GESTA_INVALID)
        return PATH_INVALID(error, path, "not valid JSON at byte %d: %s", cause.position,
                            cause.text);
    return status == GESTA_OK ? GESTA_OK : error_no_memory(error);
}

gesta_status json_tree_check(json_t *node, int depth, bool rounded, const struct path *path,
                             gesta_error *error)
{
    if (rounded && (json_real_value(node) >= 0x1p63 || json_real_value(node) <= -0x1p63))
        return PATH_INVALID(error, path, "has an integer beyond 64 bits; write it as a string");
    if (!json_is_object(node) && !json_is_array(node))
        return GESTA_OK;
    if (depth >= GESTA_MAX_DEPTH)
        return json_too_deep(error, path);
    for (size_t i = 0; i < json_array_size(node); i++)
        if (json_tree_check(json_array_get(node, i), depth + 1, rounded, path, error) != GESTA_OK)
            return GESTA_INVALID;
    for (void *at = json_object_iter(node); at; at = json_object_iter_next(node, at))
        if (json_tree_check(json_object_iter_value(at), depth + 1, rounded, path, error) !=
            GESTA_OK)
            return GESTA_INVALID;
    return GESTA_OK;
}

gesta_status json_check(struct json_text json, bool object, gesta_error *error)
{
    struct json_tree tree;
    gesta_status status = json_tree_parse(json, 0, NULL, &tree, error);
    if (status != GESTA_OK)
        return status;
    if (object && !json_is_object(tree.root))
        status = PATH_INVALID(error, NULL, "expected an object, found %s",
                              json_tree_describe(tree.root));
    else
        status = json_tree_check(tree.root, 0, false, NULL, error);
    json_decref(tree.root);
    return status;
}

const char *json_tree_describe(const json_t *node)
{
    static const char *const names[] = {
        [JSON_OBJECT] = "an object", [JSON_ARRAY] = "an array",
        [JSON_STRING] = "a string",  [JSON_INTEGER] = "an integer",
        [JSON_TRUE] = "true",        [JSON_FALSE] = "false",
        [JSON_NULL] = "null",        [JSON_REAL] = "a number with a fraction or an exponent"};
    return names[json_typeof(node)];
}

bool json_real_is_short(double number)
{
    char text[40];
    (void)snprintf(text, sizeof text, "%.*g", DBL_DIG, number);
    return strtod(text, NULL) == number;
}

bool json_tree_is_short(json_t *node)
{
    for (size_t i = 0; i < json_array_size(node); i++)
        if (!json_tree_is_short(json_array_get(node, i)))
            return false;
    for (void *at = json_object_iter(node); at; at = json_object_iter_next(node, at))
        if (!json_tree_is_short(json_object_iter_value(at)))
            return false;
    return !json_is_real(node) || json_real_is_short(json_real_value(node));
}

struct output {
    char *text;
    size_t size, capacity, limit;
    gesta_arena scratch;
    bool too_large;
};

static int append(const char *piece, size_t size, void *context)
{
    struct output *out = context;
    out->too_large |= size > out->limit - out->size;
    if (out->too_large || out->scratch.failed) /* jansson carries on after a failure in a name */
        return -1;
    if (size > out->capacity - out->size) {
        size_t capacity = (out->size + size) * 2;
        char *larger = arena_take(&out->scratch, capacity);
        if (!larger)
            return -1;
        out->text = memcpy(larger, out->text, out->size);
        out->capacity = capacity;
    }
    memcpy(out->text + out->size, piece, size);
    out->size += size;
    return 0;
}

gesta_status json_tree_print(gesta_arena *arena, const json_t *node, bool is_short, size_t limit,
                             struct json_text *json, gesta_error *error)
{
    char first[2048];
    struct output out = {.text = first, .capacity = sizeof first, .limit = limit};
    size_t digits = is_short ? DBL_DIG : DBL_DECIMAL_DIG;
    struct numeric_locale locale = locale_enter();
    int failed = json_dump_callback(node, append, &out,
                                    JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(digits));
    locale_leave(locale);
    const char *text = failed ? NULL : arena_text(arena, out.text, out.size);
    arena_free(&out.scratch);
    if (!text)
        return out.too_large ? json_too_large(error, NULL, limit) : error_no_memory(error);
    *json = (struct json_text){text, out.size};
    return GESTA_OK;
}

const char *json_decode_string(gesta_arena *arena, struct json_text json)
{
    struct json_tree tree;
    if (json_tree_parse(json, 0, NULL, &tree, NULL) == GESTA_FAILED)
        arena->failed = true;

    const char *text = json_string_value(tree.root);
    if (text)
        text = arena_text(arena, text, strlen(text));
    json_decref(tree.root);
    return text;
}
