#include "process.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static sigset_t held_signals(void)
{
    static const int held[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < sizeof held / sizeof *held; i++)
        sigaddset(&signals, held[i]);
    return signals;
}

sigset_t process_hold_signals(void)
{
    sigset_t signals = held_signals();
    sigset_t before;
    pthread_sigmask(SIG_BLOCK, &signals, &before);
    return before;
}

pid_t process_fork(int death_signal)
{
    pid_t parent = getpid();
    pid_t child = fork();
    if (child < 0)
        report_errno("cannot start a process");
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, death_signal) != 0 || getppid() != parent))
        _exit(EXIT_FAILED);
    return child;
}

pid_t process_start(char **command, const sigset_t *mask, int death_signal)
{
    pid_t child = process_fork(death_signal);
    if (child != 0)
        return child;
    pthread_sigmask(SIG_SETMASK, mask, NULL);
    execvp(command[0], command);
    report_errno("cannot run %s", quotable(command[0]));
    _exit(EXIT_FAILED);
}

void process_relay_signal(pid_t child, const struct timespec *timeout)
{
    sigset_t signals = held_signals();
    siginfo_t info;
    int number = timeout ? sigtimedwait(&signals, &info, timeout) : sigwaitinfo(&signals, &info);
    /* The terminal sends Ctrl-C and Ctrl-\ to the command by itself. */
    bool from_keyboard = (number == SIGINT || number == SIGQUIT) && info.si_code == SI_KERNEL;
    if (number > 0 && number != SIGCHLD && !from_keyboard)
        kill(child, number);
}

int process_await(pid_t child)
{
    int status = STATUS_FAILED;
    while (waitpid(child, &status, WNOHANG) == 0)
        process_relay_signal(child, NULL);
    return status;
}

/* 0 if it has none, or is gone. The file starts "PID (NAME) STATE PARENT", and NAME is any text. */
static pid_t parent_of(pid_t pid)
{
    char text[256];
    (void)snprintf(text, sizeof text, "/proc/%d/stat", pid);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    memset(text, 0, sizeof text);
    const char *name_end =
        read(fd, text, sizeof text - sizeof ") S ") > 0 ? strrchr(text, ')') : NULL;
    close(fd);
    return name_end ? (pid_t)strtol(name_end + strlen(") S "), NULL, 10) : 0;
}

static bool is_descendant(pid_t pid)
{
    pid_t self = getpid();
    while (pid > 0) {
        pid = parent_of(pid);
        if (pid == self)
            return true;
    }
    return false;
}

/* A process group would be simpler, but would take the terminal from the command, and miss
 * whatever starts a group of its own. */
void process_signal_descendants(int number)
{
    DIR *all = opendir("/proc");
    if (!all)
        return;
    for (const struct dirent *entry = readdir(all); entry; entry = readdir(all)) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (is_descendant(pid))
            kill(pid, number);
    }
    closedir(all);
}

/* A shell stops its script after Ctrl-C only if the child died of the signal. */
int process_end_like(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    int number = WTERMSIG(status);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    prctl(PR_SET_DUMPABLE, 0); /* our core must not replace the command's */
    (void)signal(number, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    (void)raise(number);
    return 128 + number;
}
