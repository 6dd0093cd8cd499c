#include "dev/cluster.h"

#include "report.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define CLUSTER "cluster"
#define DRAFT "cluster.unfinished"
#define PID_FILE CLUSTER "/postmaster.pid"
#define SOCKET_NAME ".s.PGSQL." CLUSTER_PORT

enum {
    MAX_FILE_BYTES = 1024,
    /* The lines of postmaster.pid, from 0. */
    LINE_CLUSTER_PATH = 1,
    LINE_SOCKET_FOLDER = 4,
    LINE_STATUS = 7,
    LINE_COUNT
};

struct pid_file {
    bool is_ours; /* rather than from a server that was started by hand */
    bool is_ready;
    struct socket_folder socket_folder; /* empty unless it exists and is the server's own */
};

static bool read_file(const struct folder *folder, const char *name, char text[MAX_FILE_BYTES])
{
    int fd = openat(folder->fd, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t size = read(fd, text, MAX_FILE_BYTES - 1);
    close(fd);
    text[size > 0 ? size : 0] = '\0';
    return true;
}

/* Once /tmp has been emptied, anyone can take the name that an old pid file holds. */
static bool is_socket_folder(const struct folder *folder, const char *path)
{
    size_t prefix = strlen(SOCKET_FOLDER_PREFIX);
    struct stat cluster;
    struct stat entry;
    return strlen(path) + 1 == sizeof(struct socket_folder) &&
           strncmp(path, SOCKET_FOLDER_PREFIX, prefix) == 0 && !strchr(path + prefix, '/') &&
           fstatat(folder->fd, CLUSTER, &cluster, 0) == 0 && lstat(path, &entry) == 0 &&
           S_ISDIR(entry.st_mode) && entry.st_uid == cluster.st_uid;
}

static struct pid_file read_pid_file(const struct folder *folder)
{
    struct pid_file file = {0};
    char text[MAX_FILE_BYTES];
    if (!read_file(folder, PID_FILE, text))
        return file;
    const char *lines[LINE_COUNT];
    char *rest = text;
    for (int i = 0; i < LINE_COUNT; i++)
        lines[i] = rest ? strsep(&rest, "\n") : "";
    file.is_ours = strcmp(lines[LINE_CLUSTER_PATH], PROGRAM_CLUSTER_PATH) == 0;
    file.is_ready = strncmp(lines[LINE_STATUS], "ready", strlen("ready")) == 0;
    if (is_socket_folder(folder, lines[LINE_SOCKET_FOLDER]))
        memcpy(file.socket_folder.path, lines[LINE_SOCKET_FOLDER], sizeof file.socket_folder.path);
    return file;
}

static void remove_socket_folder(const struct socket_folder *socket_folder)
{
    int fd = open(socket_folder->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return;
    unlinkat(fd, SOCKET_NAME, 0);
    unlinkat(fd, SOCKET_NAME ".lock", 0);
    close(fd);
    rmdir(socket_folder->path);
}

/* PostgreSQL refuses to start if the old process id now belongs to another process, or a zombie. */
static void clear_remains(const struct folder *folder)
{
    struct pid_file file = read_pid_file(folder);
    if (!file.is_ours)
        return;
    remove_socket_folder(&file.socket_folder);
    unlinkat(folder->fd, PID_FILE, 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

/* PostgreSQL will not run as root, so root's cluster goes to an account without privileges. */
static bool give_to_server(int draft)
{
    if (geteuid() != 0)
        return true;
    const struct passwd *account = getpwnam("postgres");
    if (!account)
        account = getpwnam("nobody");
    if (!account) {
        report(EXIT_FAILED, "PostgreSQL does not run as root; add the user \"postgres\"");
        return false;
    }
    if (fchown(draft, account->pw_uid, account->pw_gid) != 0) {
        report_errno("cannot give the cluster to the user %s", account->pw_name);
        return false;
    }
    return true;
}

static int open_subfolder(const struct folder *folder, const char *name)
{
    return openat(folder->fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int open_empty_draft(const struct folder *folder)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d/" DRAFT, folder->fd);
    if (nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) != 0 && errno != ENOENT)
        return -1;
    return mkdirat(folder->fd, DRAFT, 0700) == 0 ? open_subfolder(folder, DRAFT) : -1;
}

static bool run_initdb(const struct folder *folder, const struct programs *programs,
                       struct program_files files)
{
    /* The C locale is always installed, and no upgrade changes its order. */
    const char *argv[] = {"initdb",
                          "-D",
                          PROGRAM_CLUSTER_PATH,
                          "-U",
                          CLUSTER_ROLE,
                          "--encoding=UTF8",
                          "--locale=C",
                          "--auth-local=trust",
                          "--auth-host=reject",
                          NULL};
    int status = 0;
    pid_t child = programs_start(programs, argv, files);
    if (child < 0)
        return false;
    if (waitpid(child, &status, 0) == child && status == 0)
        return true;
    folder_report_log(folder, "initdb failed");
    return false;
}

/* The folder is renamed once initdb has finished, so a killed run leaves no partial cluster. */
static bool create(const struct folder *folder, const struct programs *programs,
                   struct program_files files)
{
    files.cluster = open_empty_draft(folder);
    if (files.cluster < 0) {
        report_errno("cannot make %s/" DRAFT, folder->path);
        return false;
    }
    bool is_whole = give_to_server(files.cluster) && run_initdb(folder, programs, files);
    close(files.cluster);
    if (is_whole && (renameat(folder->fd, DRAFT, folder->fd, CLUSTER) || fsync(folder->fd))) {
        report_errno("cannot make %s/" CLUSTER, folder->path);
        return false;
    }
    return is_whole;
}

bool cluster_prepare(const struct folder *folder, struct programs *programs,
                     struct program_files *files)
{
    char version[MAX_FILE_BYTES] = "0";
    bool exists = read_file(folder, CLUSTER "/PG_VERSION", version);
    if (!programs_find(programs, strtol(version, NULL, 10)))
        return false;
    if (!exists && !create(folder, programs, *files))
        return false;
    clear_remains(folder);
    files->cluster = open_subfolder(folder, CLUSTER);
    if (files->cluster < 0)
        report_errno("cannot open %s/" CLUSTER, folder->path);
    return files->cluster >= 0;
}

pid_t cluster_start(const struct programs *programs, struct program_files files,
                    struct socket_folder *socket_folder)
{
    struct stat owner;
    *socket_folder = (struct socket_folder){SOCKET_FOLDER_PREFIX "XXXXXX"};
    if (fstat(files.cluster, &owner) != 0 || !mkdtemp(socket_folder->path) ||
        lchown(socket_folder->path, owner.st_uid, (gid_t)-1) != 0) {
        report_errno("cannot make a folder for the socket in /tmp");
        return -1;
    }
    const char *argv[] = {"postgres",
                          "-D",
                          PROGRAM_CLUSTER_PATH,
                          "-k",
                          socket_folder->path,
                          "-p",
                          CLUSTER_PORT,
                          "--listen_addresses=",
                          "--max_prepared_transactions=64",
                          NULL};
    pid_t server = programs_start(programs, argv, files);
    if (server < 0)
        remove_socket_folder(socket_folder);
    return server;
}

void cluster_stop(pid_t server, const struct socket_folder *socket_folder)
{
    kill(server, SIGINT);
    waitpid(server, NULL, 0);
    remove_socket_folder(socket_folder);
}

/* The pid file of a killed server still says "ready". */
static bool is_listening(const struct socket_folder *socket_folder)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    (void)snprintf(address.sun_path, sizeof address.sun_path, "%s/" SOCKET_NAME,
                   socket_folder->path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    bool answers = connect(fd, (const struct sockaddr *)&address, sizeof address) == 0;
    close(fd);
    return answers;
}

bool cluster_is_ready(const struct folder *folder, struct socket_folder *socket_folder)
{
    struct pid_file file = read_pid_file(folder);
    *socket_folder = file.socket_folder;
    return file.is_ready && socket_folder->path[0] && is_listening(socket_folder);
}
