#include "lib/pg/hosts.h"

#include <libpq-fe.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

/* The options as libpq would settle them, from the string, a service file and the environment. It
 * has no call for that, but tells them of a connection that a bad value kept from starting. */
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
    size_t length = *list != '\0';
    for (; *list; list++)
        length += *list == ',';
    return length;
}

/* Takes the next item. The last is never used up, since one port serves all hosts. */
static const char *take(struct route *route, const char **list)
{
    const char *item = *list;
    size_t size = strcspn(item, ",");
    if (item[size])
        *list += size + 1;
    return arena_text(&route->arena, item, size);
}

static const char *twice(struct route *route, const char *list, const char *item)
{
    return *list ? arena_print(&route->arena, "%s,%s", item, item) : NULL;
}

/* A name that starts with / or @ is a Unix socket's. */
static const char *lookup_of(struct route *route, struct host host)
{
    bool needs_lookup =
        *host.name && !strchr("/@", *host.name) && !strchr(host.name, ',') && !*host.address;
    return needs_lookup ? arena_text(&route->arena, host.name, strlen(host.name)) : NULL;
}

/* Lists that do not match are left whole, for libpq to say so. */
static void list_hosts(struct route *route, struct host all)
{
    size_t names = length_of(all.name);
    size_t count = *all.address ? length_of(all.address) : names;
    size_t ports = length_of(all.port);
    bool splits = count > 1 && (!names || names == count) && (ports < 2 || ports == count);
    route->count = splits ? count : 1;
    route->hosts = gesta_arena_alloc(&route->arena, route->count * sizeof *route->hosts);
    if (!splits && route->hosts)
        route->hosts[0].lookup = lookup_of(route, all);

    struct host rest = all;
    for (size_t i = 0; splits && i < count; i++) {
        struct host host = {.name = take(route, &rest.name),
                            .address = take(route, &rest.address),
                            .port = take(route, &rest.port)};
        if (route->arena.failed)
            return;
        host.lookup = lookup_of(route, host);
        /* An empty item means the default, but an empty value would not override the list. */
        if ((names && !*host.name) || (*all.address && !*host.address) || (ports && !*host.port))
            host = (struct host){twice(route, all.name, host.name),
                                 twice(route, all.address, host.address),
                                 twice(route, all.port, host.port), host.lookup};
        route->hosts[i] = host;
    }
}

struct route *route_new(const char *dsn)
{
    PQconninfoOption *options = settle_options(dsn);
    struct route *route = options ? calloc(1, sizeof *route) : NULL;
    if (route) {
        list_hosts(route, (struct host){.name = value_of(options, "host"),
                                        .address = value_of(options, "hostaddr"),
                                        .port = value_of(options, "port")});
        long seconds = strtol(value_of(options, "connect_timeout"), NULL, 10);
        route->connect_us = seconds > 0 && seconds <= INT32_MAX ? 1000000 * (int64_t)seconds : 0;
        route->needs_writable =
            route->count > 1 && strcmp(value_of(options, "target_session_attrs"), "primary") != 0;
    }
    for (const PQconninfoOption *o = options; o && o->keyword; o++)
        if (o->val)
            sodium_memzero(o->val, strlen(o->val)); /* some are passwords */
    PQconninfoFree(options);
    if (route && !route->arena.failed)
        return route;
    route_free(route);
    return NULL;
}

void route_free(struct route *route)
{
    if (route)
        arena_free(&route->arena);
    free(route);
}

/* Of several hosts, one that is read-only may be a primary that has been replaced. */
const char *route_objection(const struct route *route, bool is_standby, bool is_read_only)
{
    if (route->takes_any)
        return NULL;
    if (route->to_standby)
        return is_standby ? NULL : "is no standby";
    if (is_standby)
        return "is a standby, and a store needs the primary";
    return is_read_only && route->needs_writable ? "is read-only" : NULL;
}
