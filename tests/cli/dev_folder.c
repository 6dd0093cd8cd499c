/* Where `gesta dev` keeps its data, and as whom it runs. */
#include "tests/support/program.h"
#include "tests/support/test.h"

#include <pwd.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#define ANSWER "psql", "-XAt", "-c", "SELECT 42"

static int make_scratch(void **state)
{
    *state = (void *)scratch_create();
    return 0;
}

static int remove_scratch(void **state)
{
    scratch_remove(*state);
    return 0;
}

static void need_root(void)
{
    if (geteuid() != 0) {
        print_message("only root can act as another user\n");
        skip();
    }
}

static uid_t plain_user(void)
{
    const struct passwd *account = getpwnam("nobody");
    assert_non_null(account);
    return account ? account->pw_uid : 0;
}

/* The build may be where other users cannot reach it. */
static const char *copy_for_everyone(const char *scratch)
{
    const char *script = "mkdir \"$1/bin\" && cp \"$0/gesta\" \"$1/bin\" &&"
                         "cp -R \"$0/../lib\" \"$1\" && chmod -R a+rX \"$1\"";
    assert_exit(RUN("sh", "-c", script, PROGRAM_DIR, scratch), 0);
    return text_of("%s/bin/gesta", scratch);
}

static void assert_answers(struct launch launch)
{
    struct program *run = assert_exit(program_run(launch), 0);
    assert_string_equal(run->out, "42\n");
    assert_string_equal(run->err, "");
}

static void assert_exists(const char *path)
{
    if (access(path, F_OK) != 0)
        fail_msg("%s does not exist", path);
}

/* The scratch folder is closed to others, so under root the server's account cannot enter it. */
static void it_works_deep_in_a_closed_home_with_a_missing_locale(void **state)
{
    const char *home = text_of("%s/it's a \"$home\", %0200d/%0200d", (char *)*state, 0, 0);
    assert_exit(RUN("mkdir", "-p", home), 0);
    assert_answers(
        (struct launch){.argv = WORDS(gesta_program, "dev", "env", "LC_ALL=C", ANSWER),
                        .env = WORDS(text_of("HOME=%s", home), text_of("TMPDIR=%s", home),
                                     "XDG_DATA_HOME", "LC_ALL=xx_XX.missing"),
                        .folder = home});
    assert_exists(text_of("%s/.local/share/gesta/dev/cluster/PG_VERSION", home));
}

static void it_finds_packaged_binaries_that_are_not_on_the_path(void **state)
{
    if (access("/usr/lib/postgresql", F_OK) != 0)
        skip();
    const char *scratch = *state;
    struct launch launch = {.argv = WORDS(gesta_program, "dev", "/bin/sh", "-c", "echo 42"),
                            .env = WORDS("PATH=/missing", text_of("HOME=%s", scratch),
                                         text_of("XDG_DATA_HOME=%s/xdg", scratch))};
    assert_answers(launch);
    assert_exists(text_of("%s/xdg/gesta/dev/cluster/PG_VERSION", scratch));
}

static void runs_recover_together_from_one_killed_during_initdb(void **state)
{
    struct launch launch = {.argv = WORDS(gesta_program, "dev", "--data", "new/data/", ANSWER),
                            .folder = *state};
    const char *begun = text_of("%s/new/data/cluster.unfinished/PG_VERSION", (char *)*state);
    const char *done = text_of("%s/new/data/cluster", (char *)*state);
    struct program *killed = program_start(launch);
    for (int polls = 0; access(begun, F_OK) != 0 && access(done, F_OK) != 0; polls++, usleep(1000))
        assert_true(polls < 60000);
    assert_int_equal(kill(-killed->pid, SIGKILL), 0);
    program_finish(killed);

    struct program *runs[] = {program_start(launch), program_start(launch), program_start(launch)};
    for (size_t i = 0; i < COUNT(runs); i++)
        assert_string_equal(assert_exit(program_finish(runs[i]), 0)->out, "42\n");
}

static void it_works_as_a_plain_user(void **state)
{
    need_root();
    const char *program = copy_for_everyone(*state);
    const char *home = text_of("%s/home", (char *)*state);
    assert_int_equal(mkdir(home, 0700), 0);
    assert_int_equal(chown(home, plain_user(), (gid_t)-1), 0);
    assert_answers((struct launch){.argv = WORDS(program, "dev", ANSWER),
                                   .env = WORDS(text_of("HOME=%s", home), "XDG_DATA_HOME"),
                                   .folder = home,
                                   .user = plain_user()});
    assert_exists(text_of("%s/.local/share/gesta/dev/cluster/PG_VERSION", home));
}

static void assert_refused(struct program *run, const char *path)
{
    assert_contains(assert_exit(run, 3)->err, text_of("%s belongs to another user", path));
    assert_string_equal(run->out, "");
}

static void a_folder_that_others_can_write_to_is_refused(void **state)
{
    assert_int_equal(chmod(*state, 01777), 0);
    assert_refused(RUN(gesta_program, "dev", "--data", *state, "echo", "ran"), *state);
}

static void a_link_planted_by_another_user_is_refused(void **state)
{
    need_root();
    const char *link = text_of("%s/link", (char *)*state);
    assert_int_equal(symlink(*state, link), 0);
    assert_int_equal(lchown(link, plain_user(), (gid_t)-1), 0);
    assert_refused(RUN(gesta_program, "dev", "--data", text_of("%s/", link), "echo", "ran"), link);
}

static void without_a_home_the_default_folder_must_be_ones_own(void **state)
{
    need_root();
    const char *program = copy_for_everyone(*state);
    uid_t unused = 60000 + (uid_t)getpid() % 1000;
    const char *planted = text_of("/var/tmp/gesta-dev-%u", unused);
    assert_int_equal(mkdir(planted, 0755), 0);
    struct program *run = program_run((struct launch){
        .argv = WORDS(program, "dev", "echo", "ran"), .env = WORDS("HOME=/"), .user = unused});
    assert_int_equal(rmdir(planted), 0);
    assert_refused(run, planted);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, make_scratch, remove_scratch)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(it_works_deep_in_a_closed_home_with_a_missing_locale),
        TEST(it_finds_packaged_binaries_that_are_not_on_the_path),
        TEST(runs_recover_together_from_one_killed_during_initdb),
        TEST(it_works_as_a_plain_user),
        TEST(a_folder_that_others_can_write_to_is_refused),
        TEST(a_link_planted_by_another_user_is_refused),
        TEST(without_a_home_the_default_folder_must_be_ones_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
