#include "lib/pg/target.h"

#include "domain/base/error.h"
#include "domain/type/type.h"

#include <libpq-fe.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

static const char *setting(const char *option, const char *variable, const char *otherwise)
{
    if (option)
        return option;
    const char *value = getenv(variable);
    return value && *value ? value : otherwise;
}

/* Writes `text` between quotes, with each of the `doubled` characters twice. */
static void quote(char *out, const char *text, const char *doubled)
{
    *out++ = doubled[0];
    for (; *text; text++) {
        if (strchr(doubled, *text))
            *out++ = *text;
        *out++ = *text;
    }
    *out++ = doubled[0];
    *out = '\0';
}

gesta_status target_name_schema(struct target *target, const gesta_options *options,
                                gesta_error *error)
{
    *target = (struct target){.literal = "E", .citus = options->citus};
    const char *schema = setting(options->schema, "GESTA_SCHEMA", "gesta");
    size_t size = strlen(schema);
    if (size == 0 || size > SCHEMA_BYTES)
        return error_set(error, GESTA_INVALID, "a schema name is 1 to %d bytes", SCHEMA_BYTES);
    if (strcmp(schema, "$user") == 0 || strncmp(schema, "pg_", 3) == 0)
        return error_set(error, GESTA_INVALID, "PostgreSQL reserves the schema name \"%s\"",
                         schema);
    gesta_status status = type_check_name("the schema", schema, error);
    if (status)
        return status;
    memcpy(target->schema, schema, size + 1);
    quote(target->identifier, schema, "\"");
    quote(target->literal + 1, schema, "'\\");
    return GESTA_OK;
}

/* libpq ends a URI's password at the first @ or /, and would take the rest for a host or a port. */
static bool has_loose_password(const char *uri)
{
    const char *rest = strstr(uri, "://") + 3;
    rest += strcspn(rest, "@/");
    if (*rest == '@')
        rest++;
    return rest[strcspn(rest, "@?")] == '@';
}

/* libpq's messages quote hosts, ports, names and whatever it could not parse. So refuse, in words
 * of our own, each mistake that would put a password in one of those places. */
static gesta_status check_dsn(const char *dsn, gesta_error *error)
{
    bool is_uri = strncmp(dsn, "postgres://", 11) == 0 || strncmp(dsn, "postgresql://", 13) == 0;
    if (is_uri && has_loose_password(dsn))
        return error_set(error, GESTA_INVALID,
                         "the connection URI has a stray @; within a name or a password, write @ "
                         "as %%40 and / as %%2F");
    if (!is_uri && !strpbrk(dsn, "=:@"))
        return GESTA_OK; /* a database's name */

    /* A missing quote or space leaves "password=" within another option's value. */
    PQconninfoOption *options = PQconninfoParse(dsn, NULL);
    bool sound = options;
    for (const PQconninfoOption *o = options; sound && o->keyword; o++)
        sound = !o->val || strcmp(o->dispchar, "*") == 0 || !strstr(o->val, "password=");
    PQconninfoFree(options);
    if (sound)
        return GESTA_OK;
    return error_set(error, GESTA_INVALID,
                     "the connection string is malformed, and is not shown since it may hold a "
                     "password; write postgresql://user@host/database, or libpq's key=value pairs "
                     "with quotes around values that are empty or hold spaces");
}

gesta_status target_init(struct target *target, const gesta_options *options, gesta_error *error)
{
    const char *dsn = setting(options->dsn, "GESTA_DSN", "");
    gesta_status status = target_name_schema(target, options, error);
    if (!status)
        status = check_dsn(dsn, error);
    if (status)
        return status;

    target->dsn = strdup(dsn);
    if (target->dsn)
        target->host_list = host_list_new(dsn);
    return target->host_list ? GESTA_OK : error_no_memory(error);
}

void target_free(struct target *target)
{
    if (target->dsn)
        sodium_memzero(target->dsn, strlen(target->dsn));
    free(target->dsn);
    host_list_free(target->host_list);
    target->dsn = NULL;
    target->host_list = NULL;
}
