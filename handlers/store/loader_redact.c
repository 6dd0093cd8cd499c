/* Fetching aggregates for an erasure. One reading of the events gives both the aggregate as it is
 * and as it will be. */
#include "handlers/store/loader.h"

#include "domain/base/error.h"

static void keep_subjects(struct facts *facts, struct subject_ids erased)
{
    const gesta_id *ids = arena_copy(&facts->arena, erased.ids, erased.count * sizeof *ids);
    facts->erased = (struct subject_ids){ids, ids ? erased.count : 0};
}

/* A handler that runs again may forget others than it did before. */
static void turn_to(struct facts *facts, struct subject_ids erased)
{
    if (erased.count == facts->erased.count &&
        memcmp(erased.ids, facts->erased.ids, erased.count * sizeof *erased.ids) == 0)
        return;

    keep_subjects(facts, erased);
    for (size_t i = 0; i < facts->aggregate_count; i++)
        facts->aggregates[i]->is_redacted = false;
}

static void begin_redaction(struct facts *facts, struct fact *fact)
{
    fact_restart(fact);
    fact->is_redacted = true;
    fact->failure = NULL;
    if (fact->round)
        facts->open++;
    fact->round = 0;
}

gesta_status facts_redact(struct facts *facts, struct subject_ids erased, struct redaction **wanted,
                          size_t count, gesta_error *error)
{
    turn_to(facts, erased);
    gesta_status status = GESTA_OK;
    for (size_t i = 0; i < count; i++) {
        struct fact *fact = facts_want(facts, wanted[i]->type, wanted[i]->id, NULL);
        if (!fact || facts->arena.failed)
            return error_no_memory(error);
        if (!fact->is_redacted)
            begin_redaction(facts, fact);
        if (fact->failure)
            return error_copy(error, fact->failure);

        if (!fact->round)
            status = GESTA_PENDING;
        wanted[i]->head = fact->image ? fact->image->head : (gesta_id){0};
        wanted[i]->image = fact->redacted;
    }
    return status;
}

void facts_resume_redactions(struct facts *facts, const struct facts *earlier)
{
    if (!earlier->erased.count)
        return;

    keep_subjects(facts, earlier->erased);
    for (size_t i = 0; i < earlier->aggregate_count; i++) {
        const struct fact *before = earlier->aggregates[i];
        bool is_complete = before->is_redacted && before->round && !before->failure;
        struct fact *fact =
            is_complete ? facts_want(facts, before->type, before->id, before->image) : NULL;
        if (fact) {
            fact->is_redacted = true;
            fact->redacted = image_retain(before->redacted);
        }
    }
}
