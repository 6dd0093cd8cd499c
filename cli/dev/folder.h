/* The data folder of `gesta dev`. It holds `lock`, `server.log` and `cluster/`. */
#ifndef CLI_DEV_FOLDER_H
#define CLI_DEV_FOLDER_H

#include <limits.h>
#include <stdbool.h>

struct folder {
    int fd;              /* all access goes through this, so the path cannot be swapped under us */
    char path[PATH_MAX]; /* for messages */
};

/* Opens the folder at `path`, or the default one for NULL, making it if need be. Refuses one that
 * another user owns or can write to. Like all of dev/, it reports its own failures. */
bool folder_open(struct folder *folder, const char *path);

/* Opens a private file in the folder, making it if need be. -1 on failure. */
int folder_open_file(const struct folder *folder, const char *name, int flags);

/* Opens the log for writing, emptied. -1 on failure. */
int folder_start_log(const struct folder *folder);

/* Reports `failure`, with the last lines of the log. */
void folder_report_log(const struct folder *folder, const char *failure);

#endif
