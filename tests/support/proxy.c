#include "tests/support/proxy.h"

#include "tests/support/test.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MOST_LINKS = 4096,
    LATE_ANSWER_MS = 5000,
    BUFFER_BYTES = 1 << 20
};

struct link {
    struct proxy *proxy;
    pthread_t thread;
    int client, server;
    enum fault fault;
    size_t held; /* bytes of an answer that has not all come */
    atomic_bool is_closed;
};

struct proxy {
    struct sockaddr_storage server;
    socklen_t server_size;
    int listener, port;
    pthread_t thread;
    char dsn[1200];
    atomic_int fault, skipped, faults, calls, delay_ms;
    _Atomic(const char *) aim;
    atomic_bool then_refuse, refusing, stopping;
    struct link links[MOST_LINKS];
    size_t link_count;
};

static bool send_all(int socket, const char *bytes, ssize_t size)
{
    for (ssize_t sent = 0; size > 0; bytes += sent, size -= sent)
        if ((sent = send(socket, bytes, (size_t)size, MSG_NOSIGNAL)) < 0)
            return false;
    return true;
}

static bool mentions(const char *bytes, ssize_t size, const char *name)
{
    bool is_word = strcmp(name, "COMMIT") == 0; /* and not the start of COMMITTED */
    return memmem(bytes, (size_t)size, name, strlen(name) + is_word);
}

static enum fault fault_for(struct proxy *proxy, const char *bytes, ssize_t size)
{
    bool commit = mentions(bytes, size, "commit_batch");
    proxy->calls += commit || mentions(bytes, size, "read_batch");
    const char *aim = proxy->aim;
    if (!(aim ? mentions(bytes, size, aim) : commit) || !proxy->fault || proxy->skipped-- > 0)
        return FAULT_NONE;
    enum fault fault = (enum fault)atomic_exchange(&proxy->fault, FAULT_NONE);
    proxy->faults += fault != FAULT_NONE;
    return fault;
}

static bool relay_up(struct link *link, char *bytes)
{
    ssize_t size = recv(link->client, bytes, BUFFER_BYTES, 0);
    if (size <= 0)
        return false;
    if (!link->fault)
        link->fault = fault_for(link->proxy, bytes, size);
    if (link->fault == FAULT_HOLD_BACK) {
        shutdown(link->client, SHUT_RDWR);
        sleep(1);
        /* These bytes may be only the start of a large commit, which is then never answered. */
        if (send_all(link->server, bytes, size) &&
            poll(&(struct pollfd){link->server, POLLIN, 0}, 1, LATE_ANSWER_MS) > 0)
            (void)!recv(link->server, bytes, BUFFER_BYTES, 0);
        return false;
    }
    return link->fault != FAULT_CUT_BEFORE && send_all(link->server, bytes, size);
}

/* Holds a short answer until the server is ready and idle, and puts an error before that message,
 * in place of the command tag if the transaction was ended by a statement. */
static bool relay_late_error(struct link *link, char *answer)
{
    static const char ready[] = "Z\0\0\0\5I";
    static const char cancelled[] = "E\0\0\0\x25SERROR\0VERROR\0C57014\0Mcancelled\0";
    static const char *const tags[] = {"COMMIT", "PREPARE TRANSACTION"};
    const size_t ready_size = sizeof ready - 1;
    const size_t header_size = 5;

    ssize_t size = recv(link->server, answer + link->held, BUFFER_BYTES - link->held, 0);
    if (size <= 0)
        return false;
    link->held += (size_t)size;
    if (link->held < ready_size || memcmp(answer + link->held - ready_size, ready, ready_size) != 0)
        return true;

    size_t kept = link->held - ready_size;
    for (size_t i = 0; i < COUNT(tags); i++) {
        const char *tag = memmem(answer, kept, tags[i], strlen(tags[i]));
        if (tag)
            kept = (size_t)(tag - answer) - header_size;
    }
    link->held = 0;
    link->fault = FAULT_NONE;
    return send_all(link->client, answer, (ssize_t)kept) &&
           send_all(link->client, cancelled, sizeof cancelled) &&
           send_all(link->client, ready, (ssize_t)ready_size);
}

static bool relay_down(struct link *link, char *bytes)
{
    if (link->fault == FAULT_LATE_ERROR)
        return relay_late_error(link, bytes);
    ssize_t size = recv(link->server, bytes, BUFFER_BYTES, 0);
    if (size <= 0 || link->fault == FAULT_CUT_AFTER)
        return false;
    if (link->proxy->delay_ms)
        usleep(1000 * (useconds_t)link->proxy->delay_ms);
    return link->fault == FAULT_SILENCE || send_all(link->client, bytes, size);
}

static void *relay(void *argument)
{
    struct link *link = argument;
    struct proxy *proxy = link->proxy;
    char *bytes = malloc(BUFFER_BYTES);
    for (bool open = bytes; open && !proxy->refusing && !proxy->stopping;) {
        struct pollfd fds[] = {{link->client, POLLIN, 0}, {link->server, POLLIN, 0}};
        poll(fds, 2, 10);
        open = (!fds[0].revents || relay_up(link, bytes)) &&
               (!fds[1].revents || relay_down(link, bytes));
    }
    if (link->fault && atomic_exchange(&proxy->then_refuse, false))
        proxy->refusing = true;
    free(bytes);
    close(link->client);
    close(link->server);
    link->is_closed = true;
    return NULL;
}

static struct link *find_free_link(struct proxy *proxy)
{
    for (struct link *link = proxy->links; link < proxy->links + proxy->link_count; link++)
        if (link->is_closed && pthread_join(link->thread, NULL) == 0)
            return link;
    return proxy->link_count < MOST_LINKS ? &proxy->links[proxy->link_count++] : NULL;
}

static void *listen_for_clients(void *argument)
{
    struct proxy *proxy = argument;
    for (int client; (client = accept4(proxy->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        struct link *link = proxy->refusing ? NULL : find_free_link(proxy);
        if (!link) {
            close(client);
            continue;
        }
        setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        *link =
            (struct link){.proxy = proxy,
                          .client = client,
                          .server = socket(proxy->server.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0)};
        (void)!connect(link->server, (struct sockaddr *)&proxy->server, proxy->server_size);
        pthread_create(&link->thread, NULL, relay, link);
    }
    return NULL;
}

struct proxy *proxy_start(const struct test_db *db)
{
    struct proxy *proxy = calloc(1, sizeof *proxy);
    assert_non_null(proxy);
    proxy->server_size = sizeof proxy->server;
    PGconn *sample = PQconnectdb(db->dsn);
    assert_int_equal(
        getpeername(PQsocket(sample), (struct sockaddr *)&proxy->server, &proxy->server_size), 0);
    PQfinish(sample);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    proxy->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(proxy->listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(listen(proxy->listener, 64), 0);
    assert_int_equal(getsockname(proxy->listener, (struct sockaddr *)&address, &size), 0);
    proxy->port = ntohs(address.sin_port);
    (void)snprintf(proxy->dsn, sizeof proxy->dsn,
                   "%s host=127.0.0.1 port=%d sslmode=disable gssencmode=disable", db->dsn,
                   proxy->port);
    assert_int_equal(pthread_create(&proxy->thread, NULL, listen_for_clients, proxy), 0);
    return proxy;
}

void proxy_stop(struct proxy *proxy)
{
    proxy->stopping = true;
    shutdown(proxy->listener, SHUT_RDWR);
    pthread_join(proxy->thread, NULL);
    for (size_t i = 0; i < proxy->link_count; i++)
        pthread_join(proxy->links[i].thread, NULL);
    close(proxy->listener);
    free(proxy);
}

const char *proxy_dsn(const struct proxy *proxy)
{
    return proxy->dsn;
}

void proxy_aim(struct proxy *proxy, const char *text)
{
    proxy->aim = text;
}

void proxy_spoil(struct proxy *proxy, enum fault fault, int skipped, bool then_refuse)
{
    proxy->skipped = skipped;
    proxy->then_refuse = then_refuse;
    proxy->fault = (int)fault;
}

void proxy_refuse(struct proxy *proxy, bool refusing)
{
    proxy->refusing = refusing;
}

void proxy_delay(struct proxy *proxy, int delay_ms)
{
    proxy->delay_ms = delay_ms;
}

int proxy_port(const struct proxy *proxy)
{
    return proxy->port;
}

int proxy_faults(const struct proxy *proxy)
{
    return proxy->faults;
}

int proxy_calls(const struct proxy *proxy)
{
    return proxy->calls;
}
