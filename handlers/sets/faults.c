#include "handlers/sets/faults.h"

#include "domain/base/error.h"
#include "domain/crypto/fold.h"

#include <inttypes.h>

/* The columns of sql/functions/sets/list_clashes.sql. Those of find_placeholders.sql and
 * find_heirs.sql begin in the same way. */
enum {
    CODE,
    ID,
    HASH,
    HOLDER_CODE,
    HOLDER,
    HOLDER_TYPE
};

struct placeholder {
    enum key_fault fault;
    gesta_id hash;
    int32_t code;
    const gesta_type *key;
    gesta_ref aggregate;
    const struct replayed_aggregate *past; /* NULL unless it was replayed */
};

/* False ends the list. */
typedef bool placeholder_visitor(void *context, const struct placeholder *placeholder);

struct walk {
    gesta_store *store;
    const char *codes;
    bool replays_unfit; /* unreadable aggregates are always replayed */
    placeholder_visitor *visit;
    void *context;
};

/* The aggregate whose set's code is in this column, and whose id is in the next. Its type is NULL
 * if another program shares the constraint and this one lacks the type. */
static gesta_ref any_ref_at(const gesta_store *store, const PGresult *rows, int row, int column)
{
    const struct aggregate_type *type = NULL;
    const struct set *set = binding_set(&store->binding, column_int4(rows, row, column), &type);
    return (gesta_ref){set ? type->state : NULL, column_id(rows, row, column + 1)};
}

/* The aggregate of a row that has one of this program's codes, and the set's key type. */
static gesta_ref own_ref_at(const gesta_store *store, const PGresult *rows, int row,
                            const gesta_type **key)
{
    const struct aggregate_type *type = NULL;
    *key = binding_set(&store->binding, column_int4(rows, row, CODE), &type)->key;
    return (gesta_ref){type->state, column_id(rows, row, ID)};
}

static struct placeholder placeholder_at(const gesta_store *store, const PGresult *rows, int row)
{
    struct placeholder found = {.hash = column_id(rows, row, HASH),
                                .code = column_int4(rows, row, CODE)};
    found.fault = key_fault_of(found.hash);
    found.aggregate = own_ref_at(store, rows, row, &found.key);
    return found;
}

static gesta_status walk_page(const struct walk *walk, struct replayer *replayer,
                              const PGresult *rows, bool *more, gesta_error *error)
{
    for (int row = 0; row < row_count(rows); row++) {
        struct placeholder found = placeholder_at(walk->store, rows, row);
        if (found.fault == KEY_UNREADABLE || walk->replays_unfit)
            replayer_want(replayer, found.aggregate.type->name, found.aggregate.id, INT64_MAX);
    }
    gesta_status status = replayer_fetch(replayer, error);

    for (int row = 0; !status && *more && row < row_count(rows); row++) {
        struct placeholder found = placeholder_at(walk->store, rows, row);
        const void *type =
            domain_find(walk->store->binding.domain, found.aggregate.type, ROLE_AGGREGATE);
        found.past = hashmap_get(&replayer->by_identity, hashmap_key_for(found.aggregate.id, type));
        if (found.past && found.past->failure && !set_faults_is_lasting(found.past->failure))
            status = error_copy(error, found.past->failure);
        else
            *more = walk->visit(walk->context, &found);
    }
    replayer_end(replayer, false);
    return status;
}

static gesta_status walk_placeholders(const struct walk *walk, gesta_error *error)
{
    gesta_store *store = walk->store;
    gesta_arena arena = {0};
    struct replayer replayer;
    replayer_init(&replayer, store, sets_list_keys(&arena, store->binding.domain), 0);
    gesta_status status = arena.failed ? error_no_memory(error) : GESTA_OK;

    gesta_id after = {0};
    for (bool more = true; !status && more;) {
        struct job *page = NULL;
        status = store_call(
            store, CALL("find_placeholders", walk->codes, ID_OR_NULL(after), NUMBER(PAGE_EVENTS)),
            store_deadline_us(store, NULL), &page, error);
        more = !status && row_count(page->rows);
        if (more) {
            after = column_id(page->rows, row_count(page->rows) - 1, HASH);
            status = walk_page(walk, &replayer, page->rows, &more, error);
        }
        job_free(page);
    }

    replayer_free(&replayer);
    arena_free(&arena);
    return status;
}

static bool is_still_wanted(const struct placeholder *placeholder)
{
    const struct replayed_aggregate *past = placeholder->past;
    if (!past || past->failure)
        return true;
    for (size_t i = 0; past->aggregate && i < past->aggregate->key_count; i++)
        if (gesta_id_equal(past->aggregate->keys[i].hash, placeholder->hash))
            return true;
    return false;
}

static bool note_outdated(void *context, const struct placeholder *placeholder)
{
    struct set_plan *plan = context;
    bool is_listed = false;
    for (size_t i = 0; i < plan->outdated_count; i++)
        is_listed |= plan->outdated[i] == placeholder->code;

    if (!is_listed && !is_still_wanted(placeholder) &&
        ARENA_PUSH(&plan->store->arena, plan->outdated, plan->outdated_count))
        plan->outdated[plan->outdated_count - 1] = placeholder->code;
    return true;
}

gesta_status set_faults_find_outdated(struct set_plan *plan, gesta_error *error)
{
    gesta_arena *arena = &plan->store->arena;
    struct walk walk = {plan->store, sets_list_codes(arena, plan->codes, plan->count, NULL),
                        plan->is_unicode_newer, note_outdated, plan};
    gesta_status status = walk.codes ? walk_placeholders(&walk, error) : GESTA_OK;
    return arena->failed ? error_no_memory(error) : status;
}

struct report {
    const struct set_plan *plan;
    int64_t count;
    bool is_over;      /* no visitor wants more */
    gesta_error first; /* its status is GESTA_OK until there is one */
};

/* The cure comes before the cause of a failed replay, which may be long enough to be cut off. */
static void describe(const struct set_fault *fault, int64_t count, gesta_error *error)
{
    const char *type = fault->aggregate.type->name;
    gesta_id_text id = gesta_id_format(fault->aggregate.id);
    gesta_error what;
    if (fault->kind == FAULT_CLASH)
        error_set(&what, GESTA_OK, "%s %s and %s %s have one key", fault->holder_type,
                  gesta_id_format(fault->holder.id).text, type, id.text);
    else if (fault->kind == FAULT_UNFIT)
        error_set(&what, GESTA_OK,
                  "%s %s has a value that cannot be a key, such as a text that is blank, too long "
                  "or beyond Unicode %s",
                  type, id.text, fold_unicode_version());
    else
        error_set(&what, GESTA_OK, "%s %s cannot be replayed", type, id.text);

    error_set(error, GESTA_INCOMPATIBLE,
              "stored data breaks set \"%s\": %s (faults in all: %" PRId64
              "). `PROGRAM admin backfill` lists them; to open the store and put them right, add "
              "--accept, or set gesta_options.accept_faults%s%s",
              fault->key->name, what.message, count, fault->cause ? ". The cause: " : "",
              fault->cause ? fault->cause : "");
    error->key = fault->key;
    error->aggregate = fault->aggregate.type;
    error->id = fault->aggregate.id;
}

static bool tell(struct report *report, const struct set_fault *fault)
{
    const struct set_wishes *wishes = &report->plan->wishes;
    if (!report->first.status)
        describe(fault, report->count, &report->first);

    if (wishes->visit_fault)
        report->is_over = !wishes->visit_fault(wishes->context, fault);
    else if (!wishes->visit || fault->kind != FAULT_CLASH)
        report->is_over = true;
    else if (fault->holder.type)
        report->is_over =
            !wishes->visit(wishes->context, fault->key, fault->holder, fault->aggregate);
    return !report->is_over;
}

static bool tell_placeholder(void *context, const struct placeholder *placeholder)
{
    struct set_fault fault = {FAULT_UNFIT, placeholder->key, .aggregate = placeholder->aggregate};
    if (placeholder->fault == KEY_UNREADABLE) {
        const gesta_error *failure = placeholder->past ? placeholder->past->failure : NULL;
        fault.kind = FAULT_UNREADABLE;
        fault.cause = failure ? failure->message : "it has been mended since; run this again";
    }
    return tell(context, &fault);
}

static gesta_status tell_clashes(struct report *report, const char *codes, gesta_error *error)
{
    gesta_store *store = report->plan->store;
    int32_t code = 0;
    gesta_id id = {0};
    gesta_id hash = {0};
    for (bool more = true; more;) {
        struct job *page = NULL;
        gesta_status status =
            store_call(store,
                       CALL("list_clashes", codes, NUMBER(code), gesta_id_format(id).text,
                            gesta_id_format(hash).text, NUMBER(PAGE_EVENTS)),
                       store_deadline_us(store, NULL), &page, error);
        if (status)
            return status;

        const PGresult *rows = page->rows;
        more = row_count(rows);
        for (int row = 0; more && row < row_count(rows); row++) {
            struct set_fault fault = {FAULT_CLASH,
                                      .holder = any_ref_at(store, rows, row, HOLDER_CODE),
                                      .holder_type = column_bytes(rows, row, HOLDER_TYPE).data};
            fault.aggregate = own_ref_at(store, rows, row, &fault.key);
            code = column_int4(rows, row, CODE);
            id = fault.aggregate.id;
            hash = column_id(rows, row, HASH);
            more = tell(report, &fault);
        }
        job_free(page);
    }
    return GESTA_OK;
}

gesta_status set_faults_report(const struct set_plan *plan, const char *codes, gesta_error *error)
{
    gesta_store *store = plan->store;
    struct job *answer = NULL;
    gesta_status status = store_call(store, CALL("count_set_faults", codes),
                                     store_deadline_us(store, NULL), &answer, error);
    struct report report = {plan, .count = status ? 0 : column_int8(answer->rows, 0, 0)};
    job_free(answer);
    if (!report.count)
        return status;

    status = tell_clashes(&report, codes, error);
    if (!status && !report.is_over)
        status = walk_placeholders(&(struct walk){store, codes, false, tell_placeholder, &report},
                                   error);
    return status || plan->accepts_faults ? status : error_copy(error, &report.first);
}

gesta_status set_faults_find_heir(struct replayer *replayer, gesta_id hash, gesta_ref *heir,
                                  bool *is_wanted, gesta_error *error)
{
    gesta_store *store = replayer->store;
    struct job *heirs = NULL;
    gesta_status status = store_call(store, CALL("find_heirs", gesta_id_format(hash).text),
                                     store_deadline_us(store, NULL), &heirs, error);
    for (int row = 0; !status && !*is_wanted && row < row_count(heirs->rows); row++) {
        gesta_ref waiting = any_ref_at(store, heirs->rows, row, CODE);
        status = replayer_wants_key(replayer, waiting, hash, is_wanted, error);
        if (*is_wanted)
            *heir = waiting;
    }
    job_free(heirs);
    return status;
}
