/* Reading one line in the format of cloudevent.h. */
#ifndef CLI_PARSE_H
#define CLI_PARSE_H

#include <gesta/raw.h>

struct parsed {
    gesta_record record; /* points into the line, and here; its JSON has yet to be checked */
    char origin[GESTA_MAX_METADATA_BYTES + 1];
    unsigned char keys[GESTA_MAX_FLUSH_ITEMS * 88];
    char cause[512]; /* after a failure */
};

/* Changes the line. False if it is no event. */
bool parse_event(char *line, struct parsed *parsed);

#endif
