/* Failing the Nth allocation, for every N:
 *
 *     for (struct famine famine = {0}; famine_next(&famine);) {
 *         famine_begin(&famine);
 *         gesta_status status = …;
 *         famine_end(&famine);
 *     }
 *
 * An allocation is a call by the library, on any thread, for memory from the heap or from an arena,
 * or for a thread; jansson's count too. The program must be linked with the wrappers
 * that tests/CMakeLists.txt lists. */
#ifndef TESTS_SUPPORT_ALLOCATION_FAULTS_H
#define TESTS_SUPPORT_ALLOCATION_FAULTS_H

#include <gesta/error.h>

struct famine {
    bool is_brief; /* leaves out the second sweep, in which all after the Nth fail too */

    uint64_t round; /* from 1, and never the same twice in a program */
    int64_t n;
    bool lasts;  /* this is the second sweep */
    bool struck; /* an allocation failed in this round */
};

/* A sweep ends with the first round that needs fewer than N allocations. */
bool famine_next(struct famine *famine);
void famine_begin(const struct famine *famine);
void famine_spare_caller(void); /* for the rest of the round */
bool famine_has_struck(void);
void famine_end(struct famine *famine);

/* Whether a call succeeded. If not, it must have been struck, and must say so. */
bool famine_passed(const struct famine *famine, gesta_status status, const gesta_error *error);

#endif
