/* PostgreSQL's installed programs: finding and starting them. */
#ifndef CLI_DEV_PROGRAMS_H
#define CLI_DEV_PROGRAMS_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

/* How a started program names its cluster. Going through a descriptor, the server's account needs
 * no access to the folders above, such as root's home, and their length does not matter. */
#define PROGRAM_CLUSTER_PATH "/proc/self/fd/3"

struct programs {
    char folder[PATH_MAX];
};

/* The descriptors that a program inherits. It gets no others. */
struct program_files {
    int cluster; /* the folder; the program runs as its owner */
    int lock;    /* stays held until the program and all its children are gone */
    int log;     /* for its output */
};

/* Prefers the packaged `version`, unless that is 0, then PATH, then the newest package. */
bool programs_find(struct programs *programs, long version);

/* Starts argv[0] with a clean environment. It gets SIGINT when the caller dies. -1 on failure. */
pid_t programs_start(const struct programs *programs, const char *const *argv,
                     struct program_files files);

#endif
