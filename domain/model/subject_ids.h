/* A borrowed list of data subjects. */
#ifndef DOMAIN_MODEL_SUBJECT_IDS_H
#define DOMAIN_MODEL_SUBJECT_IDS_H

#include <gesta/type.h>

struct subject_ids {
    const gesta_id *ids;
    size_t count;
};

static inline bool subject_ids_have(struct subject_ids list, gesta_id subject)
{
    for (size_t i = 0; i < list.count; i++)
        if (gesta_id_equal(list.ids[i], subject))
            return true;
    return false;
}

#endif
