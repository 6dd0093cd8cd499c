/* Starting the library's own threads. */
#ifndef LIB_OS_THREAD_H
#define LIB_OS_THREAD_H

#include <pthread.h>

/* As pthread_create(), but the thread has every signal blocked, so that the application's own
 * threads get them. */
int thread_start(pthread_t *thread, void *(*function)(void *), void *argument);

#endif
