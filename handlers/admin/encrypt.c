/* `admin encrypt`: encrypts, where it is stored, the personal text that is not. */
#include "handlers/admin/subcommands.h"

#include "domain/base/error.h"
#include "handlers/repair/plaintext_search.h"
#include "handlers/repair/rewrite.h"

#include <inttypes.h>

enum {
    SUBJECTS_PER_COMMIT = GESTA_MAX_FLUSH_ITEMS / 4,
    MOST_CONFLICTS = 100
};

struct counts {
    int64_t encrypted; /* records */
    int64_t erased;    /* of those, the ones that had text of a forgotten subject */
};

struct encryption {
    struct admin *admin;
    struct counts counts;
    int64_t failures;
    struct plain_findings left; /* in the records that failed */
};

/* A record with unencrypted text, and whose that is. */
struct candidate {
    const gesta_record *record;
    struct plain_subjects subjects;
    bool has_failed;
};

static bool is_saga(const gesta_domain *domain, const gesta_record *record)
{
    return domain_aggregate_named(domain, record->aggregate_type)->is_saga;
}

/* The text of a subject who is forgotten already is erased instead, which changes the aggregate. */
static bool note_erased(struct rewrite *rewrite, const struct candidate *candidate)
{
    const gesta_record *record = candidate->record;
    bool has_any = false;
    gesta_id last = {0};
    for (size_t i = 0; i < candidate->subjects.count; i++) {
        gesta_id subject = candidate->subjects.ids[i];
        const struct encrypter_key *key = encrypter_want(&rewrite->encrypter, subject);
        if (!key || key->subject.state != SUBJECT_FORGOTTEN || gesta_id_equal(subject, last))
            continue;
        has_any = true;
        last = subject;
        if (record->aggregate_type && !is_saga(rewrite->encrypter.binding->domain, record))
            rewrite_note_change(rewrite, record, subject);
    }
    return has_any;
}

static gesta_status give_up(struct encryption *encryption, struct candidate *candidate,
                            gesta_error *error)
{
    struct admin *admin = encryption->admin;
    admin_print(admin->out, "left: %s: %s",
                stored_describe(candidate->subjects.arena, candidate->record), error->message);
    candidate->has_failed = true;
    encryption->failures++;
    return plain_findings_add(&encryption->left, &admin->store->binding, candidate->record, error);
}

static gesta_status try_encrypt(struct encryption *encryption, struct candidate *candidates,
                                size_t count, gesta_error *error)
{
    gesta_store *store = encryption->admin->store;
    struct rewrite rewrite;
    rewrite_init(&rewrite, store, &store->binding);
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < candidates[i].subjects.count; k++)
            if (!gesta_id_is_nil(candidates[i].subjects.ids[k]))
                encrypter_want(&rewrite.encrypter, candidates[i].subjects.ids[k]);

    struct counts counts = encryption->counts;
    gesta_status status =
        encrypter_fetch(&rewrite.encrypter, store_deadline_us(store, NULL), error);
    for (size_t i = 0; !status && i < count; i++) {
        gesta_record encrypted = *candidates[i].record;
        if (candidates[i].has_failed)
            continue;
        status = rewrite_encrypt(&rewrite, &encrypted, error);
        if (status == GESTA_INVALID || status == GESTA_INCOMPATIBLE) {
            status = give_up(encryption, &candidates[i], error);
        } else if (!status) {
            rewrite_stage(&rewrite, &encrypted);
            counts.encrypted++;
            if (note_erased(&rewrite, &candidates[i]))
                counts.erased++;
        }
    }

    if (!status)
        status = rewrite_commit(&rewrite, error);
    if (!status)
        encryption->counts = counts;
    rewrite_free(&rewrite);
    return status;
}

static gesta_status encrypt_some(struct encryption *encryption, struct candidate *candidates,
                                 size_t count, gesta_error *error)
{
    gesta_status status = GESTA_CONFLICT;
    for (int tries = 0; status == GESTA_CONFLICT && tries < MOST_CONFLICTS; tries++)
        status = try_encrypt(encryption, candidates, count, error);
    return status;
}

static gesta_status encrypt_page(void *context, const struct stored_page *page, gesta_error *error)
{
    struct encryption *encryption = context;
    gesta_arena arena = {0};
    struct candidate *candidates =
        gesta_arena_alloc(&arena, (page->count + 1) * sizeof *candidates);
    gesta_status status = candidates ? GESTA_OK : error_no_memory(error);
    size_t count = 0;
    size_t subjects = 0;
    for (size_t i = 0; !status && i < page->count; i++) {
        struct candidate *candidate = &candidates[count];
        *candidate = (struct candidate){&page->records[i], .subjects = {.arena = &arena}};
        status = stored_find_plain(&encryption->admin->store->binding, candidate->record,
                                   &candidate->subjects, error);
        if (candidate->subjects.count)
            count++;
        subjects += candidate->subjects.count;

        bool is_last = i + 1 == page->count;
        if (!status && count && (is_last || subjects >= SUBJECTS_PER_COMMIT)) {
            status = encrypt_some(encryption, candidates, count, error);
            count = subjects = 0;
        }
    }
    arena_free(&arena);
    return status;
}

static gesta_status encrypt_all(struct encryption *encryption, gesta_error *error)
{
    gesta_store *store = encryption->admin->store;
    const gesta_domain *domain = store->binding.domain;
    const char *const *types = stored_types(&encryption->left.arena, domain, true);
    if (!types)
        return error_no_memory(error);

    struct stored_visitor visitor = {encrypt_page, encryption};
    gesta_status status = stored_events(store, types, 0, visitor, error);
    if (!status)
        status = stored_personal_commands(store, domain, visitor, error);
    return status ? status : plain_search_end(store, &encryption->left, error);
}

/* It opens as the program does, so that versions which would store more such text are shut out. */
int admin_encrypt(struct admin *admin)
{
    struct encryption encryption = {.admin = admin};
    admin->options.no_migrate = true;
    gesta_status status =
        gesta_store_open(admin->domain, &admin->options, &admin->store, &admin->error);
    if (!status)
        status = encrypt_all(&encryption, &admin->error);
    arena_free(&encryption.left.arena);

    struct counts counts = encryption.counts;
    admin_print(admin->out, "encrypted: %" PRId64 ", erased: %" PRId64 ", left: %" PRId64,
                counts.encrypted - counts.erased, counts.erased, encryption.failures);
    (void)fflush(admin->out);
    if (counts.encrypted)
        admin_print(admin->err, "restart the programs, which cache no personal state until then");
    if (counts.erased)
        admin_print(admin->err,
                    "the text of subjects who were forgotten before is gone; rebuild the "
                    "projections that had it");
    if (status)
        return admin_fail(admin, EXIT_FAILED);
    return encryption.failures ? EXIT_FAULTS_FOUND : EXIT_OK;
}
