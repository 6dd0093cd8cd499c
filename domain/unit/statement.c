#include "domain/unit/statement.h"

#include "domain/base/error.h"
#include "domain/model/wiring.h"
#include "domain/type/field.h"
#include "domain/type/type.h"
#include "domain/unit/failure.h"

#include <inttypes.h>
#include <sodium.h>

enum {
    MOST_PARAMETERS = 1000
};

const char *bytes_for_sql(gesta_arena *arena, gesta_bytes bytes)
{
    size_t size = sizeof "\\x" + 2 * bytes.size;
    char *hex = arena_take(arena, size);
    if (hex)
        memcpy(hex, "\\x", sizeof "\\x");
    if (hex && bytes.size)
        sodium_bin2hex(hex + 2, size - 2, bytes.data, bytes.size);
    return hex;
}

static gesta_status write_bytes(gesta_arena *arena, const gesta_field *field, const char *item,
                                struct json_text *text, gesta_error *error)
{
    gesta_bytes bytes;
    memcpy(&bytes, item, sizeof bytes);
    if (bytes.size > GESTA_MAX_EVENT_BYTES || (bytes.size && !bytes.data))
        return error_set(error, GESTA_INVALID, "%s: is over %d bytes, or NULL with a length",
                         field->name, GESTA_MAX_EVENT_BYTES);
    *text = (struct json_text){bytes_for_sql(arena, bytes), 2 + 2 * bytes.size};
    return text->text ? GESTA_OK : error_no_memory(error);
}

/* A list is JSON even when it is empty. Any other absent value is SQL's NULL. */
static gesta_status write_parameter(gesta_arena *arena, const gesta_field *field, const void *data,
                                    struct json_text *text, gesta_error *error)
{
    struct items items = field_items(field, data);
    bool is_list = field->shape == GESTA_SHAPE_LIST;
    if (!is_list && !items.count)
        return GESTA_OK;
    if (!is_list && field->kind == GESTA_KIND_BYTES)
        return write_bytes(arena, field, items.first, text, error);
    return json_encode_field(arena, field, data, text, error);
}

static void name_by_hash(struct change_statement *statement, size_t sql_size)
{
    uint8_t digest[16];
    crypto_generichash(digest, sizeof digest, (const uint8_t *)statement->sql, sql_size, NULL, 0);
    sodium_bin2base64(statement->name, sizeof statement->name, digest, sizeof digest,
                      sodium_base64_VARIANT_URLSAFE_NO_PADDING);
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
    name_by_hash(statement, size);
    *bytes += size;

    for (size_t i = 0; i < count; i++) {
        struct json_text text = {0};
        gesta_status status =
            write_parameter(arena, &parameters.type->fields[i], parameters.data, &text, error);
        if (status)
            return status;
        values[i] = text.text;
        *bytes += text.size;
    }
    return GESTA_OK;
}

/* Skips white space, opening parentheses and line comments. */
static const char *first_word(const char *sql)
{
    const char *skipped = " \t\r\n(";
    sql += strspn(sql, skipped);
    while (strncmp(sql, "--", 2) == 0) {
        sql += strcspn(sql, "\r\n");
        sql += strspn(sql, skipped);
    }
    return sql;
}

/* Not toupper(), which depends on the locale. Gives NUL for all but a letter. */
static char upper_letter(char c)
{
    if (c >= 'a' && c <= 'z')
        return (char)(c - 'a' + 'A');
    return (char)(c >= 'A' && c <= 'Z' ? c : '\0');
}

/* Anything else could end the transaction, or outlive it. */
static bool changes_only_rows(const char *sql)
{
    static const char *const verbs[] = {"INSERT", "UPDATE", "DELETE", "MERGE", "SELECT", "WITH"};
    const char *first = first_word(sql);
    char word[8] = "";
    for (size_t i = 0; i < sizeof word - 1 && upper_letter(first[i]); i++)
        word[i] = upper_letter(first[i]);

    for (size_t i = 0; i < sizeof verbs / sizeof *verbs; i++)
        if (strcmp(word, verbs[i]) == 0)
            return true;
    return false;
}

gesta_status statement_stage(gesta_unit *unit, const struct change_statement *statement)
{
    struct changeset *changes = &unit->changes;
    if (changes->statement_count == GESTA_MAX_FLUSH_STATEMENTS ||
        changes->bytes > GESTA_MAX_FLUSH_BYTES)
        return unit_fail(unit, GESTA_INVALID,
                         "a flush holds at most %d statements and %d bytes; split the work",
                         GESTA_MAX_FLUSH_STATEMENTS, GESTA_MAX_FLUSH_BYTES);

    if (!ARENA_PUSH(&unit->outgoing, changes->statements, changes->statement_count))
        return error_no_memory(&unit->error);
    changes->statements[changes->statement_count - 1] = *statement;
    return GESTA_OK;
}

gesta_status statement_stage_data(gesta_unit *unit, struct change_statement statement)
{
    if (unit->outgoing.failed)
        return unit_fail(unit, GESTA_FAILED, "out of memory");
    statement.rows = GESTA_ANY_ROWS;
    return unit_is_open(unit) ? statement_stage(unit, &statement) : unit->error.status;
}

const gesta_reason statement_overtaken = {"Overtaken", "another worker or a reset came first"};

void statement_guard_unit(gesta_unit *unit)
{
    struct change_statement *all = unit->changes.statements;
    size_t others = unit->changes.statement_count - 1;
    struct change_statement last = all[others];
    memmove(all + 1, all, others * sizeof *all);
    *all = last;
    all->reason = &statement_overtaken;
    unit->is_repeatable = true;
}

gesta_status statement_check_rows(const struct change_statement *statement, int64_t affected,
                                  gesta_error *error)
{
    if (statement->rows < 0 || statement->rows == affected)
        return GESTA_OK;
    return error_set(error, GESTA_FAILED, "%" PRId64 " rows, not %" PRId64 ", were affected by: %s",
                     affected, statement->rows, statement->sql);
}

gesta_status gesta_sql(gesta_unit *unit, const char *sql, gesta_value parameters, int64_t rows,
                       const gesta_reason *reason)
{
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
        statement_make(&unit->outgoing, sql, parameters, &staged, &unit->changes.bytes,
                       &unit->error))
        return error_wrap(&unit->error, unit->error.status, "the statement \"%.60s\"", sql);
    staged.rows = rows;
    staged.reason = reason;
    return statement_stage(unit, &staged);
}

void gesta_sql_setup(gesta_domain *domain, const char *name, const char *sql)
{
    if (!wiring_is_open(domain, __func__) ||
        !wiring_accepts_name(domain, "a setup", name, GESTA_MAX_NAME_BYTES) ||
        !REQUIRE(domain, sql, "setup \"%s\" needs SQL", name))
        return;
    for (size_t i = 0; i < domain->setup_count; i++)
        if (!REQUIRE(domain, strcmp(domain->setups[i].name, name) != 0,
                     "two setups are named \"%s\"", name))
            return;

    struct sql_setup kept = {arena_text(&domain->arena, name, strlen(name)),
                             arena_text(&domain->arena, sql, strlen(sql))};
    if (kept.name && kept.sql && ARENA_PUSH(&domain->arena, domain->setups, domain->setup_count))
        domain->setups[domain->setup_count - 1] = kept;
}

void statement_explain_parameters(const struct change_statement *statement, gesta_error *error)
{
    if (error_has_state(error, "08P01 42P18"))
        error_wrap(error, error->status,
                   "SQL must use each of its %d parameters, where its type is clear, and no other",
                   statement->value_count);
}

void statement_explain(const gesta_unit *unit, struct rejection rejection, gesta_error *error)
{
    const gesta_reason *reason = rejection.miscounted ? rejection.statement->reason : NULL;
    if (rejection.constraint)
        reason = domain_sql_reason(unit->binding->domain, rejection.constraint);
    if (reason)
        error_refuse(error, reason);
    else if (rejection.statement)
        statement_explain_parameters(rejection.statement, error);
}
