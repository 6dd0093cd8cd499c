#include "handlers/sets/faults.h"

#include "domain/base/error.h"
#include "domain/crypto/fold.h"
#include "lib/db/set_faults.h"

#include <inttypes.h>

struct placeholder {
    enum key_fault fault;
    gesta_id hash;
    int32_t code;
    const gesta_type *key;
    gesta_ref aggregate;
    const struct replayed_aggregate *replayed; /* NULL unless it was replayed */
};

/* False ends the list. */
typedef bool placeholder_visitor(void *context, const struct placeholder *placeholder);

struct walk {
    gesta_store *store;
    struct set_codes codes;
    bool replays_unfit; /* unreadable aggregates are always replayed */
    placeholder_visitor *visit;
    void *context;
};

/* The aggregate that has this key. Its type is NULL if another program shares the constraint and
 * this one lacks the type. */
static gesta_ref aggregate_of(const gesta_store *store, struct set_key key)
{
    const struct aggregate_type *type = NULL;
    const struct set *set = binding_set(&store->binding, key.code, &type);
    return (gesta_ref){set ? type->state : NULL, key.aggregate};
}

/* The same for a key in one of this program's own sets, whose key type it gives too. */
static gesta_ref own_aggregate_of(const gesta_store *store, struct set_key key,
                                  const gesta_type **key_type)
{
    const struct aggregate_type *type = NULL;
    *key_type = binding_set(&store->binding, key.code, &type)->key;
    return (gesta_ref){type->state, key.aggregate};
}

static struct placeholder placeholder_of(const gesta_store *store, struct set_key key)
{
    struct placeholder found = {
        .fault = key_fault_of(key.hash), .hash = key.hash, .code = key.code};
    found.aggregate = own_aggregate_of(store, key, &found.key);
    return found;
}

static gesta_status walk_page(const struct walk *walk, struct replayer *replayer,
                              struct set_keys page, bool *more, gesta_error *error)
{
    for (size_t i = 0; i < page.count; i++) {
        struct placeholder found = placeholder_of(walk->store, page.list[i]);
        if (found.fault == KEY_UNREADABLE || walk->replays_unfit)
            replayer_want(replayer, found.aggregate.type->name, found.aggregate.id, INT64_MAX);
    }
    gesta_status status = replayer_fetch(replayer, error);

    for (size_t i = 0; !status && *more && i < page.count; i++) {
        struct placeholder found = placeholder_of(walk->store, page.list[i]);
        const void *type =
            domain_find(walk->store->binding.domain, found.aggregate.type, ROLE_AGGREGATE);
        found.replayed =
            hashmap_get(&replayer->by_identity, hashmap_key_for(found.aggregate.id, type));

        const gesta_error *failure = found.replayed ? found.replayed->failure : NULL;
        if (failure && !set_faults_is_lasting(failure))
            status = error_copy(error, failure);
        else
            *more = walk->visit(walk->context, &found);
    }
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
        struct set_keys page;
        status = db_find_placeholders(&store->db, walk->codes, after, &replayer.arena, &page,
                                      store_deadline_us(store, NULL), error);
        more = !status && page.count;
        if (more) {
            after = page.list[page.count - 1].hash;
            status = walk_page(walk, &replayer, page, &more, error);
        }
        replayer_end(&replayer, false);
    }

    replayer_free(&replayer);
    arena_free(&arena);
    return status;
}

static bool is_still_wanted(const struct placeholder *placeholder)
{
    const struct replayed_aggregate *replayed = placeholder->replayed;
    if (!replayed || replayed->failure)
        return true;
    for (size_t i = 0; replayed->aggregate && i < replayed->aggregate->key_count; i++)
        if (gesta_id_equal(replayed->aggregate->keys[i].hash, placeholder->hash))
            return true;
    return false;
}

static bool note_outdated(void *context, const struct placeholder *placeholder)
{
    struct set_plan *plan = context;
    struct set_codes *outdated = &plan->outdated;
    for (size_t i = 0; i < outdated->count; i++)
        if (outdated->list[i] == placeholder->code)
            return true;

    if (!is_still_wanted(placeholder) &&
        ARENA_PUSH(&plan->store->arena, outdated->list, outdated->count))
        outdated->list[outdated->count - 1] = placeholder->code;
    return true;
}

gesta_status set_faults_find_outdated(struct set_plan *plan, gesta_error *error)
{
    struct walk walk = {.store = plan->store,
                        .codes = set_plan_codes(plan),
                        .replays_unfit = plan->summary.is_unicode_newer,
                        .visit = note_outdated,
                        .context = plan};
    gesta_status status = walk_placeholders(&walk, error);
    return plan->store->arena.failed ? error_no_memory(error) : status;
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

static bool report_fault(struct report *report, const struct set_fault *fault)
{
    const struct set_options *options = &report->plan->options;
    if (!report->first.status)
        describe(fault, report->count, &report->first);

    if (options->visit_fault)
        report->is_over = !options->visit_fault(options->context, fault);
    else if (!options->visit || fault->kind != FAULT_CLASH)
        report->is_over = true;
    else if (fault->holder.type)
        report->is_over =
            !options->visit(options->context, fault->key, fault->holder, fault->aggregate);
    return !report->is_over;
}

static bool report_placeholder(void *context, const struct placeholder *placeholder)
{
    struct set_fault fault = {FAULT_UNFIT, placeholder->key, .aggregate = placeholder->aggregate};
    if (placeholder->fault == KEY_UNREADABLE) {
        const gesta_error *failure = placeholder->replayed ? placeholder->replayed->failure : NULL;
        fault.kind = FAULT_UNREADABLE;
        fault.cause = failure ? failure->message : "it has been mended since; run this again";
    }
    return report_fault(context, &fault);
}

static gesta_status report_clashes(struct report *report, struct set_codes codes,
                                   gesta_error *error)
{
    gesta_store *store = report->plan->store;
    gesta_arena arena = {0};
    struct set_key after = {0};
    gesta_status status = GESTA_OK;
    for (bool more = true; more;) {
        struct clashes page;
        arena_reset(&arena);
        status = db_list_clashes(&store->db, codes, after, &arena, &page,
                                 store_deadline_us(store, NULL), error);

        more = !status && page.count;
        for (size_t i = 0; more && i < page.count; i++) {
            const struct clash *clash = &page.list[i];
            struct set_fault fault = {.kind = FAULT_CLASH,
                                      .holder = aggregate_of(store, clash->holder),
                                      .holder_type = clash->holder_type};
            fault.aggregate = own_aggregate_of(store, clash->waiter, &fault.key);
            after = clash->waiter;
            more = report_fault(report, &fault);
        }
    }
    arena_free(&arena);
    return status;
}

gesta_status set_faults_report(const struct set_plan *plan, struct set_codes codes,
                               gesta_error *error)
{
    gesta_store *store = plan->store;
    struct report report = {.plan = plan};
    gesta_status status = db_count_set_faults(&store->db, codes, &report.count,
                                              store_deadline_us(store, NULL), error);
    if (status || !report.count)
        return status;

    struct walk walk = {
        .store = store, .codes = codes, .visit = report_placeholder, .context = &report};
    status = report_clashes(&report, codes, error);
    if (!status && !report.is_over)
        status = walk_placeholders(&walk, error);
    return status || plan->accepts_faults ? status : error_copy(error, &report.first);
}

gesta_status set_faults_find_heir(struct replayer *replayer, gesta_id hash, gesta_ref *heir,
                                  bool *is_wanted, gesta_error *error)
{
    gesta_store *store = replayer->store;
    gesta_arena arena = {0};
    struct set_keys heirs;
    gesta_status status =
        db_find_heirs(&store->db, hash, &arena, &heirs, store_deadline_us(store, NULL), error);

    for (size_t i = 0; !status && !*is_wanted && i < heirs.count; i++) {
        gesta_ref waiter = aggregate_of(store, heirs.list[i]);
        status = replayer_wants_key(replayer, waiter, hash, is_wanted, error);
        if (*is_wanted)
            *heir = waiter;
    }
    arena_free(&arena);
    return status;
}
