/* `admin import`. */
#include "handlers/admin/subcommands.h"

#include "domain/base/error.h"
#include "handlers/import/import.h"

#include <gesta/cloudevents.h>

#include <inttypes.h>
#include <unistd.h>

/* A pipe may go quiet between two lines that swap keys. After this many pauses in a row, no more
 * lines are held back for that. */
enum {
    MOST_PAUSES = 5
};

/* Most aggregates of an import come once, and would only fill a cache of the usual size. */
enum {
    CACHE_BYTES = 8 << 20
};

struct importer {
    struct admin *admin;
    gesta_input input;
    gesta_import_options options;
    bool is_dry_run;
    gesta_import *import;
    int pauses;      /* in a row */
    int64_t bad;     /* lines that a dry run has listed */
    int64_t invalid; /* the place of the line that ended the read, or 0 */
    gesta_error fault;
};

static bool parse_operands(struct importer *importer)
{
    const struct admin *admin = importer->admin;
    for (int i = 0; i < admin->count; i++) {
        const char *word = admin->operands[i];
        if (strcmp(word, "--dry-run") == 0)
            importer->is_dry_run = true;
        else if (strcmp(word, "--leave-work") == 0)
            importer->options.leave_work = importer->input.leave_work = true;
        else if (strcmp(word, "--run-listeners") == 0)
            importer->options.run_listeners = true;
        else if (strcmp(word, "--other-types") == 0)
            importer->options.own_types_only = false;
        else if (strcmp(word, "--message-db") == 0 && i + 1 < admin->count)
            importer->input.message_db = admin->operands[++i];
        else if (strncmp(word, "--", 2) == 0 || importer->input.path)
            return false;
        else
            importer->input.path = word;
    }
    if (importer->input.message_db)
        return !importer->input.path;
    if (!importer->input.path)
        importer->input.path = "-";
    return true;
}

static void list_fault(void *context, int64_t position, const char *fault)
{
    struct importer *importer = context;
    importer->bad++;
    admin_print(importer->admin->out, "%s %" PRId64 ": %s", importer->input.unit, position, fault);
}

static bool take_bad(void *context, int64_t place, const char *cause)
{
    struct importer *importer = context;
    if (importer->is_dry_run)
        return !import_add_fault(importer->import, place, cause, &importer->admin->error);
    importer->invalid = place;
    error_set(&importer->fault, GESTA_INVALID, "%s", cause);
    return false;
}

static bool take_record(void *context, const gesta_record *record)
{
    struct importer *importer = context;
    const gesta_input *input = &importer->input;
    importer->pauses = 0;
    if (input->size_bytes && isatty(fileno(importer->admin->err)))
        admin_print_percent(importer->admin, "byte", input->read_bytes, input->size_bytes);

    gesta_error error;
    gesta_status status = gesta_import_add(importer->import, record, &error);
    if (status == GESTA_INVALID)
        return take_bad(importer, record->position, error.message);
    return !status && !ferror(importer->admin->out);
}

static bool take_pause(void *context)
{
    struct importer *importer = context;
    gesta_error *error = &importer->admin->error;
    importer->pauses++;
    if (importer->pauses > MOST_PAUSES)
        return gesta_import_flush(importer->import, error) == GESTA_OK;
    return import_flush_for_now(importer->import, error) == GESTA_OK;
}

/* A dry run must not declare the domain's types either, which would shut out `gesta import`. */
static gesta_status open_import(struct importer *importer)
{
    struct admin *admin = importer->admin;
    gesta_options *options = &admin->options;
    options->cache_bytes = options->cache_bytes ? options->cache_bytes : CACHE_BYTES;
    gesta_status status = importer->is_dry_run ? admin_open_read_only(admin)
                                               : gesta_store_open(admin->domain, options,
                                                                  &admin->store, &admin->error);
    if (!status)
        status = gesta_import_open(admin->store, NULL, &importer->import, &admin->error);
    if (status)
        return status;

    gesta_import_configure(importer->import, &importer->options);
    if (importer->is_dry_run)
        import_make_dry_run(importer->import, list_fault, importer);
    return GESTA_OK;
}

static int report(struct importer *importer)
{
    struct admin *admin = importer->admin;
    gesta_status status = gesta_import_flush(importer->import, &admin->error);
    gesta_import_tally stats = gesta_import_count(importer->import);
    if (importer->is_dry_run)
        admin_print(admin->out, "%" PRId64 " to import, %" PRId64 " already there, %" PRId64 " bad",
                    stats.stored, stats.skipped, importer->bad);
    else
        admin_print(admin->out, "%" PRId64 " imported, %" PRId64 " already there", stats.stored,
                    stats.skipped);

    /* What came before a fault of the input has been flushed, and may have an earlier one. */
    int64_t place = status ? stats.refused : importer->invalid;
    if (!status)
        status = error_copy(&admin->error, &importer->fault);
    if (place) {
        admin_print(admin->err, "%s %" PRId64 ": %s", importer->input.unit, place,
                    admin->error.message);
        return EXIT_FAULTS_FOUND;
    }
    if (status)
        return admin_fail(admin, status == GESTA_INVALID || status == GESTA_REFUSED
                                     ? EXIT_FAULTS_FOUND
                                     : EXIT_FAILED);

    bool strands_sagas = stats.unfinished_sagas && !importer->options.leave_work;
    if (strands_sagas)
        admin_print(admin->err,
                    "sagas that the input leaves unfinished, and that nothing will run on: %" PRId64
                    "; import the rest once they have ended, or accept that with --leave-work",
                    stats.unfinished_sagas);
    return importer->bad || strands_sagas ? EXIT_FAULTS_FOUND : EXIT_OK;
}

int admin_import(struct admin *admin)
{
    struct importer importer = {admin, .input = {.pause = take_pause, .bad = take_bad},
                                .options = {.own_types_only = true}};
    if (!parse_operands(&importer))
        return admin_misuse(admin, "import takes one file or Message DB, and the options below");
    if (importer.input.path && !admin_may_read(admin, importer.input.path))
        return EXIT_USAGE;
    if (open_import(&importer))
        return admin_fail(admin, EXIT_FAILED);

    gesta_error error;
    if (gesta_cloudevents_read(&importer.input, take_record, &importer, &error))
        importer.fault = error;
    int code = report(&importer);
    gesta_import_close(importer.import);
    return code;
}
