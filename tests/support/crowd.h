/* The club with personal data: people, who may mention one another, and their orders. */
#ifndef TESTS_SUPPORT_CROWD_H
#define TESTS_SUPPORT_CROWD_H

#include "tests/support/works.h"

struct human { /* also the event Christened, whose name is the person's own */
    const char *name;
};
struct mention { /* a part of an event, a command, a reply and a saga's data */
    gesta_id who;
    const char *name;
};
struct crowd { /* an event of any Person, which takes the last name as theirs */
    const struct mention *all;
    size_t count;
};
struct purchase { /* the state of an Order, and its event Placed */
    gesta_id customer;
    const char *address; /* the customer's */
    int64_t number;
};

struct unique_name { /* of the name that a person was christened */
    const char *name;
};

extern const gesta_type human_type, christened_type, mention_type, crowd_type, died_type,
    unique_name_type, purchase_type, placed_type;
extern const gesta_reason name_taken;

/* Gives the fixture a new domain with all that, to add wiring to. Orders have no sets in it. */
gesta_domain *crowd_domain(struct fixture *fixture);
int crowd_setup(void **state);
#define CROWD_TEST(name) cmocka_unit_test_setup_teardown(name, crowd_setup, fixture_teardown)

/* Once set, this store forgets person 1 the next time that a name's key is made. */
extern gesta_store *_Atomic crowd_meddler;

struct deed {
    enum {
        CREATE,
        RENAME_TO,
        MENTION, /* of `other` */
        READ,    /* replies with the person */
        FORGET,
        KILL,
        ORDER /* `other` is the order and its number, and `name` the address */
    } what;
    uint64_t person, other;
    const char *name;
};

/* Does a deed. */
gesta_status crowd_act(gesta_unit *unit, void *argument);
#define DO(...) SCRIPT(crowd_act, (&(struct deed){.what = __VA_ARGS__}))

/* By a command, a query and a unit alike, beginning with the `first` of those. */
void assert_name(gesta_store *store, uint64_t person, const char *name, int first);

/* That a dump lacks the text. */
void assert_nowhere(struct fixture *fixture, const char *text);

/* That `admin verify` finds no fault, where it can run. */
void assert_keys_agree(struct fixture *fixture);

#endif
