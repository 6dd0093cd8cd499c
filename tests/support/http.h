/* A small HTTP client for servers on 127.0.0.1. It sends bytes as they are given, asserts nothing,
 * and so may be used from any thread. */
#ifndef TESTS_SUPPORT_HTTP_H
#define TESTS_SUPPORT_HTTP_H

struct http_answer {
    int status; /* 0 if no whole answer came */
    char head[1024];
    char body[20000];
};

/* A socket, or -1. The other calls accept that too. */
int http_connect(int port);

/* `line` is the method and the target, and `rest` all that follows the Host header. */
void http_send(int fd, const char *line, const char *rest);

/* Waits for one answer, for at most a minute, and leaves the socket open. */
struct http_answer http_receive(int fd);

/* Receives, and closes the socket. */
struct http_answer http_finish(int fd);

#endif
