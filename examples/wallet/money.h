/* Exact numbers as text. Money is a count of cents in an int64_t, and never a double. */
#ifndef WALLET_MONEY_H
#define WALLET_MONEY_H

#include <stdbool.h>
#include <stdint.h>

#define MAX_MONEY_TEXT "92233720368547758.07" /* INT64_MAX cents */

struct money_text {
    char text[sizeof "-" MAX_MONEY_TEXT];
};

/* Reads digits and nothing else, up to INT64_MAX. False, with `number` untouched, otherwise. */
bool number_parse(const char *text, int64_t *number);

/* The same for digits that a point and one or two more digits may follow. It never rounds. */
bool money_parse(const char *text, int64_t *cents);

/* With two decimals, as in puts(money_format(-1250).text). */
struct money_text money_format(int64_t cents);

#endif
