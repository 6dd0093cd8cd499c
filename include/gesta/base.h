/* The version, the limits, and what every other header needs. */
#ifndef GESTA_BASE_H
#define GESTA_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GESTA_VERSION "0.2.0"

/* Input past a limit is refused with GESTA_INVALID before anything is sent. A flush is the commit
 * of one command, or of one unit of work. */
#define GESTA_MAX_EVENT_BYTES 1048576  /* the JSON of one event, command or stored reply */
#define GESTA_MAX_METADATA_BYTES 16384 /* the metadata of one call */
#define GESTA_MAX_FLUSH_BYTES 67108864 /* the events, their metadata and the SQL of one flush */
#define GESTA_MAX_FLUSH_EVENTS 100000
#define GESTA_MAX_FLUSH_STATEMENTS 100000
#define GESTA_MAX_FLUSH_ITEMS 1000 /* aggregates, look-ups and added keys in one flush */
#define GESTA_MAX_KEY_BYTES 4096   /* one text or bytes part of a key, a token or its scope */
#define GESTA_MAX_NAME_BYTES 200   /* the name of a type or a lease */
#define GESTA_MAX_PAGE_IDS 10000   /* ids in one page of an index */
#define GESTA_MAX_STRUCT_BYTES 65536
#define GESTA_MAX_DEPTH 64 /* structs within structs, and nesting in JSON */

#ifdef __cplusplus
#define GESTA_API extern "C" __attribute__((visibility("default")))
#else
#define GESTA_API extern __attribute__((visibility("default")))
#endif
#define GESTA_CHECKED __attribute__((warn_unused_result))

/* The version of the library that is linked, which may be newer than GESTA_VERSION. */
GESTA_API const char *gesta_library_version(void);

#endif
