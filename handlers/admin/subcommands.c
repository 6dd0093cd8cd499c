#include "handlers/admin/subcommands.h"

#include "domain/base/error.h"
#include "domain/model/subscription.h"
#include "handlers/open.h"

#include <gesta/character.h>
#include <gesta/query.h>
#include <gesta/subscription.h>

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const char help[] =
    "Subcommands:\n"
    "  verify             read every event, hold every set against a replay, and list the faults\n"
    "  backfill           build new and changed sets, enforce nothing, and list every fault\n"
    "  backfill --accept  put them in force despite the faults, so that commands can mend those\n"
    "  rebuild NAME       rebuild a projection\n"
    "  show ID [VERSION]  print the state of each aggregate with that id, as a line of JSON\n"
    "  import [FILE]      store CloudEvents, or standard input's, through the domain's rules\n"
    "      --dry-run        write nothing, and list every bad line\n"
    "      --leave-work     they are history: listeners with effects pass over them\n"
    "      --run-listeners  they are news: those listeners act on them\n"
    "      --other-types    store events of aggregate types that this program lacks, unchecked\n"
    "      --message-db DSN read that Message DB instead of a file\n"
    "  mend [FILE]        as the owner: replace unreadable events by those with their ids\n"
    "  encrypt            as the owner: encrypt the personal text that is stored unencrypted\n"
    "  help               show this text\n"
    "\n"
    "Exit codes: 0 success, 1 faults, clashes or no such aggregate, 2 usage, 3 any other "
    "failure.\n";

void admin_print(FILE *stream, const char *format, ...)
{
    gesta_error line;
    va_list args;
    va_start(args, format);
    error_vset(&line, GESTA_OK, format, args);
    va_end(args);
    (void)fprintf(stream, "%s\n", line.message);
}

int admin_fail(const struct admin *admin, int code)
{
    (void)fprintf(admin->err, "%s: %s\n", gesta_error_name(&admin->error), admin->error.message);
    return code;
}

int admin_misuse(const struct admin *admin, const char *problem)
{
    (void)fprintf(admin->err, "%s\n\n%s", problem, help);
    return EXIT_USAGE;
}

gesta_status admin_open_read_only(struct admin *admin)
{
    admin->options.no_migrate = admin->options.no_snapshots = true;
    return open_store_with(admin->domain, &admin->options, (struct set_options){0}, &admin->store,
                           &admin->error);
}

gesta_status admin_open_raw(struct admin *admin, struct binding *binding)
{
    admin->options.no_migrate = true;
    gesta_status status = gesta_raw_open(&admin->options, &admin->store, &admin->error);
    if (status)
        return status;

    *binding = admin->store->binding;
    binding->domain = admin->domain;
    if (!admin->domain->has_personal)
        return GESTA_OK;
    struct secret_checks secrets = {binding->secret_check, binding->previous_check};
    return db_confirm_secret(&admin->store->db, secrets, store_deadline_us(admin->store, NULL),
                             &admin->error);
}

void admin_print_percent(struct admin *admin, const char *unit, int64_t done, int64_t all)
{
    int64_t percent = done < all ? 100 * done / all : 100;
    if (percent > admin->percent) {
        admin_print(admin->err, "%3" PRId64 "%%: %s %" PRId64 " of %" PRId64, percent, unit, done,
                    all);
        admin->percent = percent;
    }
}

bool admin_progress(void *context, int64_t position, int64_t last)
{
    admin_print_percent(context, "position", position, last);
    return true;
}

bool admin_may_read(struct admin *admin, const char *path)
{
    struct stat file;
    if (strcmp(path, "-") == 0)
        return true;
    if (stat(path, &file) == 0 && access(path, R_OK) == 0) {
        if (!S_ISDIR(file.st_mode))
            return true;
        errno = EISDIR;
    }
    error_system(&admin->error, "cannot read the file");
    admin_print(admin->err, "%s", admin->error.message);
    return false;
}

static int list_projections(const struct admin *admin)
{
    const gesta_domain *domain = admin->domain;
    size_t listed = 0;
    for (size_t i = 0; i < domain->subscription_count; i++) {
        const gesta_subscription *given = &domain->subscriptions[i]->given;
        if (!given->tables)
            continue;
        if (!listed)
            admin_print(admin->err, "rebuild takes the name of a projection:");
        admin_print(admin->err, "  %s", given->name);
        listed++;
    }
    if (!listed)
        admin_print(admin->err, "this program has no projection that lists its tables");
    return EXIT_USAGE;
}

static int rebuild(struct admin *admin)
{
    const struct subscription *found =
        admin->count ? domain_subscription(admin->domain, admin->operands[0]) : NULL;
    if (!found || !found->given.tables)
        return list_projections(admin);
    const char *name = found->given.name;

    /* It must not create a store, or put a set in force that is being built beside it. */
    admin->options.no_migrate = admin->options.no_backfill = true;
    if (gesta_store_open(admin->domain, &admin->options, &admin->store, &admin->error) ||
        gesta_rebuild(admin->store, name, admin_progress, admin, NULL, &admin->error))
        return admin_fail(admin, EXIT_FAILED);
    admin_print(admin->out, "rebuilt: %s", name);
    return EXIT_OK;
}

/* Writes JSON as one line that is safe for a terminal. Line breaks and tabs can only be between
 * tokens, so they become spaces. Other unsafe characters can only be in strings, and are escaped.
 */
static void write_json(FILE *out, const char *json)
{
    while (*json) {
        gesta_character character = gesta_character_at(json);
        unsigned point = character.code_point;
        if (point == '\n' || point == '\r' || point == '\t')
            (void)fputc(' ', out);
        else if (character.is_visible)
            (void)fwrite(json, 1, character.size, out);
        else if (point > 0xffff)
            (void)fprintf(out, "\\u%04x\\u%04x", 0xd7c0 + (point >> 10), 0xdc00 + (point & 0x3ff));
        else
            (void)fprintf(out, "\\u%04x", point);
        json += character.size;
    }
}

struct shown {
    const char *type;
    gesta_id id;
    int64_t version;
    gesta_json state;
};
static GESTA_TYPE(shown, "Shown", GESTA_FIELD(shown, type), GESTA_FIELD(shown, id),
                  GESTA_FIELD(shown, version), GESTA_FIELD(shown, state));

static gesta_status show_one(struct admin *admin, const gesta_type *type, gesta_id id,
                             int64_t version, gesta_error *error)
{
    gesta_value state;
    char *json = NULL;
    char *line = NULL;
    gesta_status status = gesta_query_state(
        admin->store, type, id, &(gesta_as_of){.version = version}, NULL, &state, &version, error);
    if (!status)
        status = gesta_value_to_json(state, &json, error);
    if (!status)
        status =
            gesta_value_to_json(GESTA_VALUE(shown, type->name, id, version, {json}), &line, error);
    if (!status) {
        write_json(admin->out, line);
        (void)fputc('\n', admin->out);
    }
    free(line);
    free(json);
    gesta_value_free(state);
    return status;
}

static bool parse_version(const char *text, int64_t *version)
{
    char *end = NULL;
    errno = 0;
    *version = strtoll(text, &end, 10);
    return !errno && !*end && *version > 0;
}

static int show(struct admin *admin)
{
    gesta_id id;
    int64_t version = 0;
    if (!admin->count || !gesta_id_parse(admin->operands[0], &id) || gesta_id_is_nil(id))
        return admin_misuse(admin, "show takes an aggregate's id, which is a UUID");
    if (admin->count > 1 && !parse_version(admin->operands[1], &version))
        return admin_misuse(admin, "a version is a whole number from 1");
    if (admin_open_read_only(admin))
        return admin_fail(admin, EXIT_FAILED);

    int code = EXIT_FAULTS_FOUND;
    for (size_t i = 0; i < admin->domain->aggregate_count; i++) {
        gesta_status status =
            show_one(admin, admin->domain->aggregates[i]->state, id, version, &admin->error);
        if (status && status != GESTA_NOT_FOUND)
            return admin_fail(admin, EXIT_FAILED);
        if (!status)
            code = EXIT_OK;
    }

    /* Why each type has nothing: it has no such id, is deleted, or is short of the version. */
    for (size_t i = 0; code && i < admin->domain->aggregate_count; i++)
        if (show_one(admin, admin->domain->aggregates[i]->state, id, version, &admin->error))
            admin_fail(admin, code);
    return code;
}

static int show_help(struct admin *admin)
{
    (void)fputs(help, admin->out);
    return EXIT_OK;
}

static int dispatch(struct admin *admin, const char *name)
{
    static const struct {
        const char *name;
        int most_operands;
        int (*run)(struct admin *admin);
    } subcommands[] = {{"verify", 0, admin_verify},   {"backfill", 1, admin_backfill},
                       {"rebuild", 1, rebuild},       {"show", 2, show},
                       {"import", 6, admin_import},   {"mend", 1, admin_mend},
                       {"encrypt", 0, admin_encrypt}, {"help", 0, show_help}};
    if (domain_freeze(admin->domain, &admin->error))
        return admin_fail(admin, EXIT_FAILED);
    for (size_t i = 0; i < sizeof subcommands / sizeof *subcommands; i++)
        if (strcmp(name, subcommands[i].name) == 0)
            return admin->count > subcommands[i].most_operands
                       ? admin_misuse(admin, "too many operands")
                       : subcommands[i].run(admin);
    return admin_misuse(admin, "expected one of these subcommands");
}

int gesta_admin(gesta_domain *domain, const gesta_options *options, int count, char *const *words,
                FILE *out, FILE *err)
{
    struct admin admin = {.domain = domain,
                          .options = options ? *options : (gesta_options){0},
                          .count = count - 1,
                          .operands = count > 0 ? words + 1 : NULL,
                          .out = out,
                          .err = err,
                          .percent = -1};
    int code = dispatch(&admin, count > 0 ? words[0] : "");
    gesta_store_close(admin.store);
    if (fflush(out) == 0 && !ferror(out))
        return code;
    admin_print(err, "cannot write the output");
    return EXIT_FAILED;
}
