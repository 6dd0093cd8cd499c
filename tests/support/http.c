#include "tests/support/http.h"

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

int http_connect(int port)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct timeval patience = {.tv_sec = 60};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0 &&
        connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    close(fd);
    return -1;
}

void http_send(int fd, const char *line, const char *rest)
{
    char *request;
    int size = asprintf(&request, "%s HTTP/1.1\r\nHost: localhost\r\n%s", line, rest);
    if (size < 0)
        abort();
    send(fd, request, (size_t)size, MSG_NOSIGNAL);
    free(request);
}

struct http_answer http_receive(int fd)
{
    struct http_answer answer = {0};
    for (size_t size = 0; size < 4 || strcmp(answer.head + size - 4, "\r\n\r\n") != 0; size++)
        if (size == sizeof answer.head - 1 || recv(fd, answer.head + size, 1, 0) != 1)
            return answer;
    const char *length = strstr(answer.head, "Content-Length:");
    size_t size = length ? strtoul(length + strlen("Content-Length:"), NULL, 10) : 0;
    if (size < sizeof answer.body &&
        (size == 0 || recv(fd, answer.body, size, MSG_WAITALL) == (ssize_t)size))
        answer.status = (int)strtol(answer.head + strlen("HTTP/1.1"), NULL, 10);
    return answer;
}

struct http_answer http_finish(int fd)
{
    struct http_answer answer = http_receive(fd);
    close(fd);
    return answer;
}
