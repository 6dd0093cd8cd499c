/* Lengths of time on the command line. */
#ifndef CLI_DURATION_H
#define CLI_DURATION_H

#include <stdbool.h>
#include <stdint.h>

/* Reads the value of `option`: a number, then ms, s, m, h or d, or nothing for seconds. Reports any
 * other text. A NULL `text` leaves `*ms` as it is. */
bool duration_parse(const char *option, const char *text, uint32_t *ms);

#endif
