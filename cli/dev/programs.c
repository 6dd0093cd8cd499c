#include "dev/programs.h"

#include "report.h"

#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    OLDEST_VERSION = 15,
    NEWEST_VERSION = 99,
    INHERITED_FDS = 5
};

/* The server is looked for beside the real initdb, since PATH may hold only a link to that. */
static bool try_folder(struct programs *programs, const char *folder, size_t length)
{
    char path[PATH_MAX + sizeof "/postgres"];
    (void)snprintf(path, sizeof path, "%.*s/initdb", (int)length, folder);
    if (!realpath(path, programs->folder))
        return false;
    *strrchr(programs->folder, '/') = '\0';
    (void)snprintf(path, sizeof path, "%s/postgres", programs->folder);
    return access(path, X_OK) == 0;
}

/* Debian's and Red Hat's packages keep the server off PATH. */
static bool try_package(struct programs *programs, long version)
{
    char debian[64];
    char red_hat[64];
    (void)snprintf(debian, sizeof debian, "/usr/lib/postgresql/%ld/bin", version);
    (void)snprintf(red_hat, sizeof red_hat, "/usr/pgsql-%ld/bin", version);
    return try_folder(programs, debian, strlen(debian)) ||
           try_folder(programs, red_hat, strlen(red_hat));
}

static bool try_path(struct programs *programs)
{
    for (const char *rest = getenv("PATH"); rest && *rest; rest += strspn(rest, ":")) {
        size_t length = strcspn(rest, ":");
        if (rest[0] == '/' && try_folder(programs, rest, length))
            return true;
        rest += length;
    }
    return false;
}

bool programs_find(struct programs *programs, long version)
{
    if ((version && try_package(programs, version)) || try_path(programs))
        return true;
    for (version = NEWEST_VERSION; version >= OLDEST_VERSION; version--)
        if (try_package(programs, version))
            return true;
    report(EXIT_FAILED,
           "cannot find initdb and postgres; install PostgreSQL %d or later (on Debian or Ubuntu: "
           "apt-get install postgresql), or put their folder on PATH",
           OLDEST_VERSION);
    return false;
}

static bool arrange_descriptors(struct program_files files)
{
    int fds[INHERITED_FDS] = {open("/dev/null", O_RDONLY), files.log, files.log, files.cluster,
                              files.lock};
    /* Move the descriptors to high numbers first, since one may have the number that another needs.
     */
    for (int i = 0; i < INHERITED_FDS; i++)
        fds[i] = fcntl(fds[i], F_DUPFD, INHERITED_FDS);
    for (int i = 0; i < INHERITED_FDS; i++)
        if (dup2(fds[i], i) < 0)
            return false;
    closefrom(INHERITED_FDS);
    return true;
}

static bool become_owner(int cluster)
{
    struct stat owner;
    if (geteuid() != 0)
        return true;
    return fstat(cluster, &owner) == 0 && setgroups(0, NULL) == 0 && setgid(owner.st_gid) == 0 &&
           setuid(owner.st_uid) == 0;
}

/* A change of user clears the death signal, so this comes after it. */
static bool die_with(pid_t parent)
{
    sigset_t none;
    sigemptyset(&none);
    return signal(SIGINT, SIG_DFL) != SIG_ERR && sigprocmask(SIG_SETMASK, &none, NULL) == 0 &&
           prctl(PR_SET_PDEATHSIG, SIGINT) == 0 && getppid() == parent;
}

pid_t programs_start(const struct programs *programs, const char *const *argv,
                     struct program_files files)
{
    char path[PATH_MAX + NAME_MAX];
    char search_path[PATH_MAX + sizeof "PATH=:/usr/bin:/bin"];
    (void)snprintf(path, sizeof path, "%s/%s", programs->folder, argv[0]);
    (void)snprintf(search_path, sizeof search_path, "PATH=%s:/usr/bin:/bin", programs->folder);
    char *const environment[] = {search_path, NULL};

    pid_t parent = getpid();
    pid_t child = fork();
    if (child < 0)
        report_errno("cannot start a process");
    if (child != 0)
        return child;
    if (become_owner(files.cluster) && arrange_descriptors(files) && chdir("/") == 0 &&
        die_with(parent))
        execve(path, (char *const *)argv, environment);
    report_errno("cannot run %s as user %u", path, geteuid());
    _exit(EXIT_FAILED);
}
