#include "server.h"

#include "request.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_CONNECTIONS 512U
#define IDLE_TIMEOUT_S 30U

struct server {
    struct wallet *wallet;
    pthread_mutex_t lock;
    pthread_cond_t request_ended;
    size_t requests; /* admitted, and not yet answered in full */
    bool is_stopping;
};

static bool admit(struct server *server)
{
    pthread_mutex_lock(&server->lock);
    bool is_admitted = !server->is_stopping;
    server->requests += is_admitted;
    pthread_mutex_unlock(&server->lock);
    return is_admitted;
}

static void end_request(void *context, struct MHD_Connection *connection, void **admitted,
                        enum MHD_RequestTerminationCode why)
{
    struct server *server = context;
    (void)connection, (void)why;
    if (!*admitted)
        return;
    *admitted = NULL;
    pthread_mutex_lock(&server->lock);
    server->requests--;
    pthread_cond_signal(&server->request_ended);
    pthread_mutex_unlock(&server->lock);
}

/* Stopping the daemon at once would cut off the answers to commands that have committed. */
static void drain(struct server *server)
{
    pthread_mutex_lock(&server->lock);
    server->is_stopping = true;
    while (server->requests > 0)
        pthread_cond_wait(&server->request_ended, &server->lock);
    pthread_mutex_unlock(&server->lock);
}

/* MHD_NO closes the connection without an answer. */
static enum MHD_Result send_response(struct MHD_Connection *connection, const struct route *route,
                                     struct response response)
{
    if (!response.body)
        return MHD_NO;
    struct MHD_Response *message = MHD_create_response_from_buffer(
        strlen(response.body), response.body, MHD_RESPMEM_MUST_COPY);
    free(response.body);
    if (!message)
        return MHD_NO;
    MHD_add_response_header(message, "Content-Type", response.content_type);
    MHD_add_response_header(message, "Cache-Control", "no-store");
    if (response.status == 405)
        MHD_add_response_header(message, "Allow", request_methods(route));
    enum MHD_Result result = MHD_queue_response(connection, response.status, message);
    MHD_destroy_response(message);
    return result;
}

/* This is called when the headers have come, and again when the whole request has. An answer to the
 * first call closes the connection, and leaves a body unread. */
static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *body,
                              /* NOLINTNEXTLINE(readability-non-const-parameter): MHD's type */
                              size_t *body_size, void **admitted)
{
    struct server *server = context;
    const struct route *route = api_route(path);
    (void)version, (void)body, (void)body_size;
    if (!*admitted) {
        if (!admit(server))
            return send_response(
                connection, route,
                api_error(503, "Stopping", "the server is shutting down; nothing was changed"));
        *admitted = server;
        if (!request_has_body(connection))
            return MHD_YES;
    }
    return send_response(connection, route,
                         request_answer(server->wallet, connection, route, method));
}

/* Decoding %00 would cut "1%009" short to the valid amount "1". Left encoded, it is refused. */
static size_t unescape(void *context, struct MHD_Connection *connection, char *text)
{
    (void)context, (void)connection;
    return strstr(text, "%00") ? strlen(text) : MHD_http_unescape(text);
}

/* The listening socket, or -1 with errno set. */
static int listen_on(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

static bool print_url(int fd)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    char host[NI_MAXHOST];
    char port[NI_MAXSERV];
    if (getsockname(fd, (struct sockaddr *)&address, &size) != 0 ||
        getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return false;
    bool is_v6 = address.ss_family == AF_INET6;
    printf("Listening on http://%s%s%s:%s\n", is_v6 ? "[" : "", host, is_v6 ? "]" : "", port);
    return fflush(stdout) == 0;
}

/* The daemon takes the socket over. */
static struct MHD_Daemon *start_daemon(struct server *server, int fd)
{
    /* clang-format off */
    return MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC,
        0, NULL, NULL, handle, server,
        MHD_OPTION_LISTEN_SOCKET, fd,
        MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S,
        MHD_OPTION_NOTIFY_COMPLETED, end_request, server,
        MHD_OPTION_UNESCAPE_CALLBACK, unescape, NULL,
        MHD_OPTION_END);
    /* clang-format on */
}

bool server_run(struct wallet *wallet, const struct addrinfo *address)
{
    /* The daemon's threads inherit the mask and the store's take no signals, so sigwait() gets
     * these. A reader of the log that goes away must not end the server either. */
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);

    struct server server = {.wallet = wallet,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .request_ended = PTHREAD_COND_INITIALIZER};
    int fd = listen_on(address);
    struct MHD_Daemon *daemon = fd < 0 ? NULL : start_daemon(&server, fd);
    if (!daemon) {
        perror("wallet: cannot listen on that address and port");
        return false;
    }
    bool is_announced = print_url(fd);
    if (is_announced)
        sigwait(&signals, &(int){0});
    else
        perror("wallet: cannot print the address");
    drain(&server);
    MHD_stop_daemon(daemon);
    return is_announced;
}
