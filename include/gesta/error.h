/* Results. A call returns a status and describes a failure in a struct that the caller owns. */
#ifndef GESTA_ERROR_H
#define GESTA_ERROR_H

#include <gesta/id.h>

/* After any status but GESTA_OK and GESTA_UNKNOWN nothing was written, and nothing will be. */
typedef enum gesta_status {
    GESTA_OK,           /* done; for a write, durable */
    GESTA_REFUSED,      /* the domain said no: see `reason` */
    GESTA_NOT_FOUND,    /* no such aggregate, version or key */
    GESTA_CONFLICT,     /* another writer came first: read again and repeat */
    GESTA_INVALID,      /* bad input, or input past a limit: correct it */
    GESTA_MISUSE,       /* a mistake in the program's wiring or calls: fix the code */
    GESTA_INCOMPATIBLE, /* the stored schema, sets or events do not match this program */
    GESTA_BUSY,         /* the deadline passed, or a queue is full: try later */
    GESTA_UNAVAILABLE,  /* the server cannot be reached: try later */
    GESTA_UNKNOWN,      /* the deadline passed with a commit under way: it may have landed */
    GESTA_FAILED,       /* out of memory, or an error from the server */
    GESTA_PENDING       /* the library's own; no call and no unit gives it */
} gesta_status;

/* A domain error. Define each once, as a constant, and compare by address. */
typedef struct gesta_reason {
    const char *name;    /* for programs: "LoginNotUnique" */
    const char *message; /* for people; may be NULL */
} gesta_reason;

/* The library's own reasons. */
GESTA_API const gesta_reason gesta_already_exists;   /* gesta_create() found events */
GESTA_API const gesta_reason gesta_condition_failed; /* gesta_expect() did not hold */
GESTA_API const gesta_reason gesta_token_mismatch;   /* another command has used the token */

typedef struct gesta_error {
    gesta_status status;
    const gesta_reason *reason;         /* with GESTA_REFUSED, else NULL */
    const struct gesta_type *aggregate; /* the type of the aggregate concerned, or NULL */
    gesta_id id;                        /* its id, or nil */
    const struct gesta_type *key;       /* the type of the key that was taken, or NULL */
    char sqlstate[6];                   /* when the server reported the failure, else empty */
    char message[512];                  /* one line of UTF-8 without control characters */
} gesta_error;

/* Everything that failed in one command or gesta_unit_flush(): each condition that did not hold,
 * each aggregate that was missing, already existed or had changed, and each key that was taken. The
 * first is the call's own error. Pass `errors` to free(). The list is empty after a success, or if
 * memory ran out. */
typedef struct gesta_failures {
    gesta_error *errors;
    size_t count;
} gesta_failures;

/* The reason's name for a refusal, else the status's: "Ok", "NotFound", "Conflict", "Invalid",
 * "Misuse", "Incompatible", "Busy", "Unavailable", "Unknown", "Failed" or "Pending". */
GESTA_API const char *gesta_error_name(const gesta_error *error);

#endif
