/* The file starts with a table of buckets, each the offset of its newest entry or 0. Entries
 * follow, each with the offset of the one before it in its bucket. Most of the table stays a hole.
 */
#include "handlers/import/spill.h"

#include "domain/base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    BUCKETS = 1 << 22
};

struct entry_head {
    int64_t older;
    uint64_t size;
    gesta_id key;
};

static bool fail(struct spill *spill)
{
    error_system(&spill->failure, "cannot use a temporary file; set TMPDIR to a folder with room");
    return false;
}

static bool open_file(struct spill *spill)
{
    const char *folder = secure_getenv("TMPDIR");
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/gesta-XXXXXX", folder && *folder ? folder : "/tmp");
    spill->fd = mkostemp(path, O_CLOEXEC);
    spill->is_open = spill->fd >= 0;
    spill->end = BUCKETS * (int64_t)sizeof(int64_t);
    return (spill->is_open && unlink(path) == 0 && ftruncate(spill->fd, spill->end) == 0) ||
           fail(spill);
}

static bool read_at(struct spill *spill, int64_t offset, void *data, size_t size)
{
    errno = EIO; /* for a short read */
    return pread(spill->fd, data, size, offset) == (ssize_t)size || fail(spill);
}

static bool write_at(struct spill *spill, int64_t offset, const void *data, size_t size)
{
    errno = ENOSPC; /* for a short write */
    return pwrite(spill->fd, data, size, offset) == (ssize_t)size || fail(spill);
}

static int64_t bucket_of(gesta_id key)
{
    uint32_t bits = 0;
    memcpy(&bits, key.bytes, sizeof bits);
    return bits % BUCKETS * (int64_t)sizeof(int64_t);
}

void spill_put(struct spill *spill, gesta_id key, gesta_bytes value)
{
    if (spill->failure.status || (!spill->is_open && !open_file(spill)))
        return;

    struct entry_head head = {.size = value.size, .key = key};
    int64_t offset = spill->end;
    if (read_at(spill, bucket_of(key), &head.older, sizeof head.older) &&
        write_at(spill, offset, &head, sizeof head) &&
        write_at(spill, offset + (int64_t)sizeof head, value.data, value.size) &&
        write_at(spill, bucket_of(key), &offset, sizeof offset))
        spill->end += (int64_t)(sizeof head + value.size);
}

gesta_bytes spill_get(struct spill *spill, gesta_id key, gesta_arena *arena)
{
    int64_t offset = 0;
    if (spill->failure.status || !spill->is_open ||
        !read_at(spill, bucket_of(key), &offset, sizeof offset))
        return (gesta_bytes){0};

    for (struct entry_head head; offset && read_at(spill, offset, &head, sizeof head);
         offset = head.older) {
        if (!gesta_id_equal(head.key, key))
            continue;
        void *data = arena_take(arena, head.size + 1);
        if (data && read_at(spill, offset + (int64_t)sizeof head, data, head.size))
            return (gesta_bytes){data, head.size};
        break;
    }
    return (gesta_bytes){0};
}

void spill_close(struct spill *spill)
{
    if (spill->is_open)
        close(spill->fd);
    spill->is_open = false;
}
