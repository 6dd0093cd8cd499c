/* A domain whose handlers are careless with personal data: they quote a person's name in refusals,
 * in SQL that fails, in replies and in the names of timers. */
#ifndef TESTS_SUPPORT_PEOPLE_H
#define TESTS_SUPPORT_PEOPLE_H

#include "tests/support/works.h"

/* The state marks nothing as personal. Only its events do. */
struct person {
    const char *name;
    int64_t greetings;
};

/* What a handler does with a name. */
enum deed {
    CHRISTEN,  /* gives it to a new person */
    MENTION,   /* gives it to another aggregate, as the data of `subject` */
    GREET,     /* emits an event that has no personal data */
    SHOW,      /* replies with the person's state */
    PORTRAY,   /* replies with a portrait */
    REFUSE,    /* with the name in capitals */
    DECLINE,   /* with a reason's own message */
    BREAK_SQL, /* casts the name to a date */
    REMIND,    /* sends a command for next year, under that name */
    UNREMIND,  /* cancels it */
    FORGET,    /* and replies with the state */

    /* Only for a saga. */
    GET_STUCK,    /* is refused, and then breaks the SQL of its compensation */
    REFUSE_ABROAD /* in a step that runs in `people_abroad` */
};

/* A command, and the data of `people_saga`. Without a name, it uses that of the aggregate `id`. */
struct task {
    enum deed deed;
    gesta_id id;
    gesta_id subject;
    const char *name;
};

struct portrait {
    const char **words;
    size_t word_count;
    gesta_bytes bytes;
    gesta_json json;
    int64_t length;
    gesta_id painter;
    const char *signature; /* the painter's personal data */
};

extern const gesta_type person_type, task_type, portrait_type;
extern const gesta_saga people_saga;
extern gesta_store *people_abroad;

#define TASK(deed, person) GESTA_VALUE(task, deed, nth(person), nth(person), NULL)
#define NAMED_TASK(deed, person, name) GESTA_VALUE(task, deed, nth(person), nth(person), name)

/* Gives the fixture the club with these people. The subscription "stops" breaks its SQL on each
 * name that it meets, and "parks" refuses each greeting with the name in its state. */
gesta_domain *people_wire(struct fixture *fixture);

/* Each in a unit of its own. */
gesta_id people_send(struct fixture *fixture, gesta_value task);
void people_start(struct fixture *fixture, uint64_t saga, gesta_value task);

#endif
