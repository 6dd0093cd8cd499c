/* Failing the Nth allocation, for every N:
 *
 *     for (struct allocation_faults allocation_faults = {0};
 * allocation_faults_next(&allocation_faults);) { allocation_faults_begin(&allocation_faults);
 *         gesta_status status = …;
 *         allocation_faults_end(&allocation_faults);
 *     }
 *
 * An allocation is a call by the library, on any thread, for memory from the heap or from an arena,
 * or for a thread; jansson's count too. The program must be linked with the wrappers
 * that tests/CMakeLists.txt lists. */
#ifndef TESTS_SUPPORT_ALLOCATION_FAULTS_H
#define TESTS_SUPPORT_ALLOCATION_FAULTS_H

#include <gesta/error.h>

struct allocation_faults {
    bool is_brief; /* leaves out the second sweep, in which all after the Nth fail too */

    uint64_t round; /* from 1, and never the same twice in a program */
    int64_t n;
    bool lasts;  /* this is the second sweep */
    bool struck; /* an allocation failed in this round */
};

/* A sweep ends with the first round that needs fewer than N allocations. */
bool allocation_faults_next(struct allocation_faults *allocation_faults);
void allocation_faults_begin(const struct allocation_faults *allocation_faults);
void allocation_faults_spare_caller(void); /* for the rest of the round */
bool allocation_faults_has_struck(void);
void allocation_faults_end(struct allocation_faults *allocation_faults);

/* Whether a call succeeded. If not, it must have been struck, and must say so. */
bool allocation_faults_passed(const struct allocation_faults *allocation_faults,
                              gesta_status status, const gesta_error *error);

#endif
