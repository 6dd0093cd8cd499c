/* Runs a test under a locale that need not be installed: only its source must be. */
#ifndef TESTS_DOMAIN_CRYPTO_LOCALES_H
#define TESTS_DOMAIN_CRYPTO_LOCALES_H

#include "tests/support/test.h"

#include <ftw.h>
#include <locale.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static inline int remove_entry(const char *path, UNUSED const struct stat *info, UNUSED int kind,
                               UNUSED struct FTW *walk)
{
    return remove(path);
}

/* Makes it the process's locale. Pair it with the teardown restore_locale(). */
static inline void enter_locale(char *name, char *charset)
{
    char folder[] = "/tmp/gesta-locale-XXXXXX";
    assert_non_null(mkdtemp(folder));
    char path[64];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    char *argv[] = {"localedef", "-i", name, "-f", charset, path, NULL};
    pid_t child = 0;
    if (posix_spawnp(&child, argv[0], NULL, NULL, argv, environ) == 0)
        waitpid(child, NULL, 0);
    setenv("LOCPATH", folder, 1);
    bool entered = setlocale(LC_ALL, name) != NULL;
    unsetenv("LOCPATH");
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    if (!entered)
        fail_msg("cannot build the locale %s; install the package locales", name);
}

static inline int restore_locale(UNUSED void **state)
{
    uselocale(LC_GLOBAL_LOCALE);
    return setlocale(LC_ALL, "C") ? 0 : -1;
}

#endif
