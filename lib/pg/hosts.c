#include "lib/pg/hosts.h"

#include <libpq-fe.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

/* The options as libpq would settle them, from the string, a service file and the environment. It
 * has no call for that. So this starts a connection with an invalid sslmode, which fails before it
 * reaches the network, and asks for that connection's options. */
static PQconninfoOption *settle_options(const char *dsn)
{
    PGconn *pg = PQconnectStartParams((const char *[]){"dbname", "sslmode", NULL},
                                      (const char *[]){dsn, "do not connect", NULL}, 1);
    PQconninfoOption *options = PQconninfo(pg);
    PQfinish(pg);
    return options;
}

static const char *value_of(const PQconninfoOption *options, const char *keyword)
{
    while (options->keyword && strcmp(options->keyword, keyword) != 0)
        options++;
    return options->val ? options->val : "";
}

static size_t length_of(const char *list)
{
    size_t length = *list ? 1 : 0;
    for (; *list; list++)
        if (*list == ',')
            length++;
    return length;
}

/* Takes the next item. The last is never used up, since one port serves all hosts. */
static const char *take(struct host_list *host_list, const char **list)
{
    const char *item = *list;
    size_t size = strcspn(item, ",");
    if (item[size])
        *list += size + 1;
    return arena_text(&host_list->arena, item, size);
}

static const char *twice(struct host_list *host_list, const char *list, const char *item)
{
    return *list ? arena_print(&host_list->arena, "%s,%s", item, item) : NULL;
}

/* A name that starts with / or @ is a Unix socket's. */
static const char *lookup_of(struct host_list *host_list, struct host host)
{
    bool needs_lookup =
        *host.name && !strchr("/@", *host.name) && !strchr(host.name, ',') && !*host.address;
    return needs_lookup ? arena_text(&host_list->arena, host.name, strlen(host.name)) : NULL;
}

/* Lists that do not match are left whole, for libpq to say so. */
static void list_hosts(struct host_list *host_list, struct host all)
{
    size_t names = length_of(all.name);
    size_t count = *all.address ? length_of(all.address) : names;
    size_t ports = length_of(all.port);
    bool splits = count > 1 && (!names || names == count) && (ports < 2 || ports == count);
    host_list->count = splits ? count : 1;
    host_list->hosts =
        gesta_arena_alloc(&host_list->arena, host_list->count * sizeof *host_list->hosts);
    if (!splits && host_list->hosts)
        host_list->hosts[0].lookup = lookup_of(host_list, all);

    struct host rest = all;
    for (size_t i = 0; splits && i < count; i++) {
        struct host host = {.name = take(host_list, &rest.name),
                            .address = take(host_list, &rest.address),
                            .port = take(host_list, &rest.port)};
        if (host_list->arena.failed)
            return;
        host.lookup = lookup_of(host_list, host);
        /* An empty item means the default, but libpq ignores an empty value and would use the
         * whole list. So such a host is given as a list that names it twice. */
        if ((names && !*host.name) || (*all.address && !*host.address) || (ports && !*host.port))
            host = (struct host){twice(host_list, all.name, host.name),
                                 twice(host_list, all.address, host.address),
                                 twice(host_list, all.port, host.port), host.lookup};
        host_list->hosts[i] = host;
    }
}

struct host_list *host_list_new(const char *dsn)
{
    PQconninfoOption *options = settle_options(dsn);
    struct host_list *host_list = options ? calloc(1, sizeof *host_list) : NULL;
    if (host_list) {
        list_hosts(host_list, (struct host){.name = value_of(options, "host"),
                                            .address = value_of(options, "hostaddr"),
                                            .port = value_of(options, "port")});
        long seconds = strtol(value_of(options, "connect_timeout"), NULL, 10);
        host_list->connect_us =
            seconds > 0 && seconds <= INT32_MAX ? 1000000 * (int64_t)seconds : 0;
        host_list->needs_writable =
            host_list->count > 1 &&
            strcmp(value_of(options, "target_session_attrs"), "primary") != 0;
    }
    for (const PQconninfoOption *o = options; o && o->keyword; o++)
        if (o->val)
            sodium_memzero(o->val, strlen(o->val)); /* some are passwords */
    PQconninfoFree(options);
    if (host_list && !host_list->arena.failed)
        return host_list;
    host_list_free(host_list);
    return NULL;
}

void host_list_free(struct host_list *host_list)
{
    if (host_list)
        arena_free(&host_list->arena);
    free(host_list);
}

/* Of several hosts, one that is read-only may be a primary that has been replaced. */
const char *host_list_objection(const struct host_list *host_list, bool is_standby,
                                bool is_read_only)
{
    if (host_list->takes_any)
        return NULL;
    if (host_list->to_standby)
        return is_standby ? NULL : "is no standby";
    if (is_standby)
        return "is a standby, and a store needs the primary";
    return is_read_only && host_list->needs_writable ? "is read-only" : NULL;
}
