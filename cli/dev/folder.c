#include "dev/folder.h"

#include "report.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOG_NAME "server.log"

enum {
    LOG_TAIL_BYTES = 2048
};

/* Under sudo, su or a service account, HOME may be missing or someone else's. */
static bool is_own_home(const char *home)
{
    struct stat status;
    return home && stat(home, &status) == 0 && status.st_uid == geteuid();
}

static bool choose_path(char *path, size_t size, const char *given)
{
    const char *home = getenv("HOME");
    const char *data_home = getenv("XDG_DATA_HOME");
    int length;
    if (given)
        length = snprintf(path, size, "%s", given);
    else if (!is_own_home(home))
        length = snprintf(path, size, "/var/tmp/gesta-dev-%u", geteuid());
    else if (data_home && data_home[0] == '/')
        length = snprintf(path, size, "%s/gesta/dev", data_home);
    else
        length = snprintf(path, size, "%s/.local/share/gesta/dev", home);
    if (length < 0 || (size_t)length >= size) {
        errno = ENAMETOOLONG;
        return false;
    }
    /* With a slash at the end, lstat() would follow a link. */
    while (length > 1 && path[length - 1] == '/')
        path[--length] = '\0';
    return true;
}

static bool make_with_parents(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        (void)mkdir(path, 0700); /* a failure that matters shows in the last one */
        *slash = '/';
    }
    return mkdir(path, 0700) == 0 || errno == EEXIST;
}

/* Whoever can plant a file here can run code as us, through the server's configuration. */
static bool is_private(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & S_IWOTH) &&
           (!(status.st_mode & S_IWGRP) || status.st_gid == getegid());
}

static bool refuse(const struct folder *folder)
{
    report(EXIT_FAILED,
           "%s belongs to another user, or others can write to it; choose a folder with --data",
           folder->path);
    return false;
}

bool folder_open(struct folder *folder, const char *path)
{
    struct stat entry;
    if (!choose_path(folder->path, sizeof folder->path, path) || !make_with_parents(folder->path) ||
        lstat(folder->path, &entry) != 0) {
        report_errno("cannot make the data folder %s", folder->path);
        return false;
    }
    if (entry.st_uid != geteuid())
        return refuse(folder);
    folder->fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->fd < 0) {
        report_errno("cannot open the data folder %s", folder->path);
        return false;
    }
    if (!is_private(folder->fd)) {
        close(folder->fd);
        return refuse(folder);
    }
    return true;
}

int folder_open_file(const struct folder *folder, const char *name, int flags)
{
    int fd = openat(folder->fd, name, flags | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        report_errno("cannot open %s/%s", folder->path, name);
    return fd;
}

int folder_start_log(const struct folder *folder)
{
    return folder_open_file(folder, LOG_NAME, O_WRONLY | O_TRUNC | O_APPEND);
}

void folder_report_log(const struct folder *folder, const char *failure)
{
    report(EXIT_FAILED, "%s; %s/" LOG_NAME " ends:", failure, folder->path);
    int fd = folder_open_file(folder, LOG_NAME, O_RDONLY);
    if (fd < 0)
        return;
    char tail[LOG_TAIL_BYTES + 1] = {0};
    bool is_cut = lseek(fd, -LOG_TAIL_BYTES, SEEK_END) > 0;
    char *rest = read(fd, tail, LOG_TAIL_BYTES) > 0 ? tail : NULL;
    close(fd);
    if (is_cut)
        (void)strsep(&rest, "\n");
    for (const char *line = strsep(&rest, "\n"); line; line = strsep(&rest, "\n"))
        if (*line)
            report(EXIT_FAILED, "  %s", line);
}
