/* gesta-relay LISTEN SERVER DELAY_US: joins two Unix sockets like a link with that delay in each
 * direction, until it is killed. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

struct chunk {
    struct timespec due;
    ssize_t size;
    char bytes[65536];
};

/* One direction. A reader stamps chunks and passes their addresses down the pipe to a writer. */
struct way {
    int from, to, pipe[2];
    long delay_ns;
};

static void *write_late(void *argument)
{
    const struct way *way = argument;
    for (struct chunk *chunk; read(way->pipe[0], &chunk, sizeof(void *)) > 0; free(chunk)) {
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &chunk->due, NULL);
        send(way->to, chunk->bytes, (size_t)chunk->size, MSG_NOSIGNAL);
    }
    shutdown(way->to, SHUT_WR);
    return NULL;
}

static void *carry(void *argument)
{
    struct way *way = argument;
    pthread_t writer;
    if (pipe(way->pipe) != 0 || pthread_create(&writer, NULL, write_late, way) != 0)
        exit(3);
    struct chunk *chunk = NULL;
    while ((chunk = malloc(sizeof *chunk)) &&
           (chunk->size = read(way->from, chunk->bytes, sizeof chunk->bytes)) > 0) {
        clock_gettime(CLOCK_MONOTONIC, &chunk->due);
        long ns = chunk->due.tv_nsec + way->delay_ns;
        chunk->due = (struct timespec){chunk->due.tv_sec + ns / 1000000000, ns % 1000000000};
        if (write(way->pipe[1], &chunk, sizeof(void *)) < 0)
            exit(3);
    }
    free(chunk);
    close(way->pipe[1]);
    pthread_join(writer, NULL);
    const int fds[] = {way->pipe[0], way->from, way->to};
    for (size_t i = 0; i < 3; i++)
        close(fds[i]);
    free(way);
    return NULL;
}

static void start(int from, int to, long delay_us)
{
    struct way *way = malloc(sizeof *way);
    pthread_t thread;
    if (!way)
        exit(3);
    *way = (struct way){.from = dup(from), .to = dup(to), .delay_ns = 1000 * delay_us};
    if (pthread_create(&thread, NULL, carry, way) != 0)
        exit(3);
    pthread_detach(thread);
}

static struct sockaddr_un address_of(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    (void)snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    return address;
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        (void)fputs("usage: gesta-relay LISTEN SERVER DELAY_US\n", stderr);
        return 2;
    }
    struct sockaddr_un here = address_of(argv[1]);
    struct sockaddr_un there = address_of(argv[2]);
    long delay_us = strtol(argv[3], NULL, 10);
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&here, sizeof here) != 0 || listen(listener, 128) != 0) {
        perror(argv[1]);
        return 3;
    }
    for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
        int server = socket(AF_UNIX, SOCK_STREAM, 0);
        if (connect(server, (struct sockaddr *)&there, sizeof there) == 0) {
            start(client, server, delay_us);
            start(server, client, delay_us);
        }
        close(server);
    }
    return 3;
}
