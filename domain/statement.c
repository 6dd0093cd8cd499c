#include "domain/statement.h"

#include "domain/error.h"
#include "domain/field.h"
#include "domain/type.h"

#include <sodium.h>

enum {
    MOST_PARAMETERS = 1000
};

static gesta_status write_bytes(gesta_arena *arena, const gesta_field *field, const char *item,
                                struct json_text *text, gesta_error *error)
{
    gesta_bytes bytes;
    memcpy(&bytes, item, sizeof bytes);
    if (bytes.size > GESTA_MAX_EVENT_BYTES || (bytes.size && !bytes.data))
        return error_set(error, GESTA_INVALID, "%s: is over %d bytes, or NULL with a length",
                         field->name, GESTA_MAX_EVENT_BYTES);
    size_t size = 2 + 2 * bytes.size;
    char *hex = arena_take(arena, size + 1);
    if (!hex)
        return error_no_memory(error);
    memcpy(hex, "\\x", sizeof "\\x");
    if (bytes.size)
        sodium_bin2hex(hex + 2, size - 1, bytes.data, bytes.size);
    *text = (struct json_text){hex, size};
    return GESTA_OK;
}

gesta_status statement_make(gesta_arena *arena, const char *sql, gesta_value parameters,
                            struct change_statement *statement, size_t *bytes, gesta_error *error)
{
    size_t count = parameters.type ? parameters.type->field_count : 0;
    size_t size = strnlen(sql, GESTA_MAX_EVENT_BYTES + 1);
    if (size > GESTA_MAX_EVENT_BYTES || count > MOST_PARAMETERS)
        return error_set(error, GESTA_INVALID, "it is over the limit of %d bytes or %d parameters",
                         GESTA_MAX_EVENT_BYTES, MOST_PARAMETERS);
    if (count && !parameters.data)
        return error_set(error, GESTA_INVALID, "its parameters' data is NULL");
    const char **values = arena_take(arena, count * sizeof *values);
    *statement = (struct change_statement){.sql = arena_text(arena, sql, size),
                                           .values = values,
                                           .value_count = (int)count,
                                           .rows = GESTA_ANY_ROWS};
    if (!values || !statement->sql)
        return error_no_memory(error);
    uint8_t digest[16];
    crypto_generichash(digest, sizeof digest, (const uint8_t *)sql, size, NULL, 0);
    sodium_bin2base64(statement->name, sizeof statement->name, digest, sizeof digest,
                      sodium_base64_VARIANT_URLSAFE_NO_PADDING);
    *bytes += size;
    for (size_t i = 0; i < count; i++) {
        const gesta_field *field = &parameters.type->fields[i];
        struct items items = field_items(field, parameters.data);
        struct json_text text = {0};
        bool is_list = field->shape == GESTA_SHAPE_LIST;
        gesta_status status = GESTA_OK;
        if (items.count && !is_list && field->kind == GESTA_KIND_BYTES)
            status = write_bytes(arena, field, items.first, &text, error);
        else if (items.count || is_list)
            status = json_encode_field(arena, field, parameters.data, &text, error);
        if (status)
            return status;
        values[i] = text.text;
        *bytes += text.size;
    }
    return GESTA_OK;
}

/* Anything else could end the transaction, or outlive it. */
static bool changes_only_rows(const char *sql)
{
    static const char *const verbs[] = {"INSERT", "UPDATE", "DELETE", "MERGE", "SELECT", "WITH"};
    const char *space = " \t\r\n(";
    for (sql += strspn(sql, space); strncmp(sql, "--", 2) == 0; sql += strspn(sql, space))
        sql += strcspn(sql, "\r\n");
    char word[8] = "";
    for (size_t i = 0; i < sizeof word - 1 && (sql[i] | ' ') >= 'a' && (sql[i] | ' ') <= 'z'; i++)
        word[i] = (char)(sql[i] & ~' ');
    for (size_t i = 0; i < sizeof verbs / sizeof *verbs; i++)
        if (strcmp(word, verbs[i]) == 0)
            return true;
    return false;
}

gesta_status gesta_sql(gesta_unit *unit, const char *sql, gesta_value parameters, int64_t rows,
                       const gesta_reason *reason)
{
    struct changeset *changes = &unit->changes;
    if (!unit_is_open(unit))
        return unit->error.status;
    if (!sql || !changes_only_rows(sql))
        return unit_fail(unit, GESTA_MISUSE,
                         "gesta_sql() needs a statement that starts with INSERT, UPDATE, DELETE, "
                         "MERGE, SELECT or WITH");
    if (rows < GESTA_ANY_ROWS || (reason && !reason->name))
        return unit_fail(unit, GESTA_MISUSE,
                         "gesta_sql() needs a count of rows or GESTA_ANY_ROWS, and a reason with a "
                         "name or none");
    struct change_statement staged;
    if ((parameters.type && type_check(parameters.type, &unit->error)) ||
        statement_make(&unit->outgoing, sql, parameters, &staged, &changes->bytes, &unit->error))
        return error_wrap(&unit->error, unit->error.status, "the statement \"%.60s\"", sql);
    if (changes->statement_count == GESTA_MAX_FLUSH_STATEMENTS ||
        changes->bytes > GESTA_MAX_FLUSH_BYTES)
        return unit_fail(unit, GESTA_INVALID,
                         "a flush holds at most %d statements and %d bytes; split the work",
                         GESTA_MAX_FLUSH_STATEMENTS, GESTA_MAX_FLUSH_BYTES);
    staged.rows = rows;
    staged.reason = reason;
    if (!ARENA_PUSH(&unit->outgoing, changes->statements, changes->statement_count))
        return error_no_memory(&unit->error);
    changes->statements[changes->statement_count - 1] = staged;
    return GESTA_OK;
}

void statement_explain(const gesta_unit *unit, struct rejection rejection, gesta_error *error)
{
    const gesta_reason *reason = rejection.miscounted ? rejection.miscounted->reason : NULL;
    if (rejection.constraint)
        reason = domain_sql_reason(unit->binding->domain, rejection.constraint);
    if (reason)
        error_refuse(error, reason);
}
