#include "tests/support/program.h"

#include "tests/support/test.h"

#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    POLL_US = 2000,
    MAX_POLLS = 60000
};

const char gesta_program[] = PROGRAM_DIR "/gesta";
const char accounts_program[] = PROGRAM_DIR "/accounts";

/* Zeroed memory that stays reachable, so that tests free nothing and leak checks stay quiet. */
static void *keep(size_t size)
{
    static struct block {
        struct block *next;
        max_align_t data[];
    } *volatile blocks;
    struct block *block = calloc(1, sizeof *block + size);
    if (!block)
        abort();
    block->next = blocks;
    blocks = block;
    return block->data;
}

const char *text_of(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);
    char *text = keep(size);
    va_start(args, format);
    (void)vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

/* Files in /proc have no size, so this reads until the end. */
static const char *text_of_fd(int fd)
{
    for (size_t capacity = 4096;; capacity *= 8) {
        char *text = keep(capacity + 1);
        ssize_t size = pread(fd, text, capacity, 0);
        assert_true(size >= 0);
        if ((size_t)size < capacity)
            return text;
    }
}

const char *text_of_file(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        fail_msg("cannot open %s", path);
    const char *text = text_of_fd(fd);
    close(fd);
    return text;
}

const char **text_lines(const char *text, size_t *count)
{
    *count = 0;
    for (const char *at = text; *at; at++)
        *count += *at == '\n';
    const char **lines = keep((*count + 1) * sizeof *lines);
    char *rest = (char *)text_of("%s", text);
    for (size_t i = 0; i < *count; i++)
        lines[i] = strsep(&rest, "\n");
    assert_string_equal(rest, "");
    return lines;
}

static void write_all(int fd, const char *data, size_t size)
{
    assert_int_equal(write(fd, data, size), size);
}

static int file_in_memory(const char *data, size_t size)
{
    int fd = memfd_create("test", MFD_CLOEXEC);
    assert_true(fd >= 0);
    write_all(fd, data, size);
    assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
    assert_int_equal(fcntl(fd, F_SETFL, O_APPEND), 0);
    return fd;
}

static bool set_up_child(const struct launch *launch, const struct program *program, int input)
{
    /* A shell ignores these in what it runs in the background. */
    (void)signal(SIGINT, SIG_DFL);
    (void)signal(SIGHUP, SIG_DFL);
    for (const char *const *each = launch->env; each && *each; each++)
        if (strchr(*each, '=') ? putenv((char *)*each) : unsetenv(*each))
            return false;
    int output = launch->output_path ? open(launch->output_path, O_WRONLY) : program->out_fd;
    return dup2(input, 0) == 0 && dup2(output, 1) == 1 && dup2(program->err_fd, 2) == 2 &&
           setpgid(0, 0) == 0 && (!launch->folder || chdir(launch->folder) == 0) &&
           (!launch->user ||
            !(setgroups(0, NULL) || setgid(launch->user) || setuid(launch->user))) &&
           prctl(PR_SET_PDEATHSIG, SIGKILL) == 0;
}

struct program *program_start(struct launch launch)
{
    struct program *program = keep(sizeof *program);
    const char *text = launch.input ? launch.input : "";
    int input[2] = {-1, -1};
    if (launch.keeps_input_open)
        assert_int_equal(pipe2(input, O_CLOEXEC), 0);
    else
        input[0] = file_in_memory(text, launch.input_size ? launch.input_size : strlen(text));
    program->input_fd = input[1];
    program->out_fd = file_in_memory("", 0);
    program->err_fd = file_in_memory("", 0);

    program->pid = fork();
    assert_true(program->pid >= 0);
    if (program->pid == 0) {
        if (set_up_child(&launch, program, input[0]))
            execvp(launch.argv[0], (char *const *)launch.argv);
        perror(launch.argv[0]);
        _exit(127);
    }
    close(input[0]);
    return program;
}

void program_write(struct program *program, const char *text)
{
    write_all(program->input_fd, text, strlen(text));
}

static bool has_ended(const struct program *program)
{
    siginfo_t info = {0};
    assert_int_equal(waitid(P_PID, (id_t)program->pid, &info, WEXITED | WNOHANG | WNOWAIT), 0);
    return info.si_pid != 0;
}

const char *program_await(struct program *program, const char *part)
{
    const char *out = "";
    for (int polls = 0; !strstr(out, part); polls++, usleep(POLL_US)) {
        bool is_too_late = polls == MAX_POLLS || has_ended(program);
        if ((size_t)lseek(program->out_fd, 0, SEEK_END) > strlen(out))
            out = text_of_fd(program->out_fd);
        else if (is_too_late)
            fail_msg("never printed \"%s\": %s%s", part, out, text_of_fd(program->err_fd));
    }
    return out;
}

struct program *program_finish(struct program *program)
{
    if (program->input_fd >= 0)
        close(program->input_fd);
    for (int polls = 0; !has_ended(program); polls++, usleep(POLL_US))
        if (polls == MAX_POLLS)
            kill(program->pid, SIGKILL);
    int status = 0;
    assert_int_equal(waitpid(program->pid, &status, 0), program->pid);
    program->code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    program->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    program->out = text_of_fd(program->out_fd);
    program->err = text_of_fd(program->err_fd);
    close(program->out_fd);
    close(program->err_fd);
    return program;
}

struct program *program_run(struct launch launch)
{
    return program_finish(program_start(launch));
}

struct program *program_expect(struct program *program, int code, const char *file, int line)
{
    if (program->code != code)
        fail_msg("%s:%d: expected exit code %d, got %d (signal %d): %s%.300s", file, line, code,
                 program->code, program->signal, program->err, program->out);
    return program;
}

const char *scratch_create(void)
{
    char path[] = "/tmp/gesta-test-XXXXXX";
    assert_non_null(mkdtemp(path));
    return text_of("%s", path);
}

void scratch_remove(const char *path)
{
    assert_exit(RUN("rm", "-rf", path), 0);
}
