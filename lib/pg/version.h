/* The library's version, as the store compares it. */
#ifndef LIB_PG_VERSION_H
#define LIB_PG_VERSION_H

/* GESTA_VERSION as one number: 1.2.3 is 1002003. sql/prepare.sql has it too. The functions that a
 * running process lives by take it as their first argument, and refuse a library that an upgrade
 * has shut out. */
enum {
    LIBRARY_VERSION = 2000
};

#endif
