/* gesta-bench: runs one workload in a scratch database and prints one JSON line. */
#include "bench.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

static const char *const vias[] = {"threads", "batch", "async", "raw", "processes", "sql"};

void die(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    (void)fputs("gesta-bench: ", stderr);
    (void)vfprintf(stderr, format, args);
    (void)fputc('\n', stderr);
    va_end(args);
    exit(3);
}

void must(gesta_status status, const gesta_error *error)
{
    if (status)
        die("%s", error->message);
}

gesta_store *open_store(const struct plan *plan)
{
    gesta_store *store = NULL;
    gesta_error error;
    must(gesta_store_open(plan->domain, &plan->options, &store, &error), &error);
    return store;
}

static noreturn void usage(const char *complaint)
{
    FILE *out = complaint ? stderr : stdout;
    if (complaint)
        (void)fprintf(out, "gesta-bench: %s\n", complaint);
    (void)fputs("usage: gesta-bench WORKLOAD [--clients N] [--seconds S] [--dsn DSN] [--citus]\n"
                "                   [--via threads|batch|async|raw|processes|sql]\n"
                "                   [--streams N] [--depth N]   the data to start from\n"
                "workloads:",
                out);
    for (const struct workload *workload = workloads; workload->name; workload++)
        (void)fprintf(out, " %s", workload->name);
    (void)fputc('\n', out);
    exit(complaint ? 2 : 0);
}

static uint64_t number(const char *text, uint64_t most)
{
    char *end = NULL;
    uint64_t value = strtoull(text, &end, 10);
    if (*end || value < 1 || value > most)
        usage("a number is malformed or out of range");
    return value;
}

static enum via via_named(const char *name)
{
    for (enum via via = VIA_THREADS; via <= VIA_SQL; via++)
        if (strcmp(vias[via], name) == 0)
            return via;
    usage("no such way of calling");
}

static void read_options(int argc, char **argv, struct plan *plan)
{
    static const struct option options[] = {
        {"clients", required_argument, NULL, 'c'}, {"seconds", required_argument, NULL, 's'},
        {"via", required_argument, NULL, 'v'},     {"dsn", required_argument, NULL, 'd'},
        {"streams", required_argument, NULL, 'S'}, {"depth", required_argument, NULL, 'D'},
        {"citus", no_argument, NULL, 'C'},         {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},       {0}};
    opterr = 0; /* getopt would quote the argument, which may hold a password */
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == 'c')
            plan->clients = number(optarg, 65536);
        else if (option == 's')
            plan->seconds = number(optarg, 3600);
        else if (option == 'v')
            plan->via = via_named(optarg);
        else if (option == 'd')
            plan->server = optarg;
        else if (option == 'S' || option == 'D')
            *(option == 'S' ? &plan->streams : &plan->depth) = number(optarg, 1000000000);
        else if (option == 'C')
            plan->options.citus = true;
        else if (option == 'V')
            exit(printf("gesta-bench %s\n", gesta_library_version()) < 0 ? 3 : 0);
        else
            usage(option == 'h' ? NULL : "an option is unknown or lacks its value");
    }
}

static struct plan read_plan(int argc, char **argv)
{
    const char *server = getenv("GESTA_DSN");
    struct plan plan = {.clients = 1, .seconds = 3, .server = server ? server : ""};
    read_options(argc, argv, &plan);
    const struct workload *workload = workloads;
    while (optind == argc - 1 && workload->name && strcmp(workload->name, argv[optind]) != 0)
        workload++;
    if (optind != argc - 1 || !workload->name)
        usage("name one of the workloads");
    bool queued = plan.via == VIA_BATCH || plan.via == VIA_ASYNC;
    if ((plan.via == VIA_RAW && !workload->raw) || (plan.via == VIA_SQL && !workload->sql) ||
        (queued && !workload->commands) ||
        (plan.via == VIA_PROCESSES && workload->wire && !workload->commands) ||
        (plan.via == VIA_PROCESSES && workload->worker))
        usage("that workload cannot be run that way");
    plan.workload = workload;
    plan.streams = plan.streams ? plan.streams : workload->streams;
    plan.depth = plan.depth ? plan.depth : workload->depth;
    plan.options = (gesta_options){.schema = "gesta",
                                   .citus = plan.options.citus,
                                   .no_cache = workload->no_cache,
                                   .no_snapshots = workload->no_snapshots};
    plan.domain = domain_new(plan.via == VIA_RAW && workload->events ? NO_KEYS : workload->keys);
    if (workload->wire)
        workload->wire(plan.domain);
    return plan;
}

int main(int argc, char **argv)
{
    static struct tally total;
    struct plan plan = read_plan(argc, argv);
    scratch_create(&plan);
    scratch_seed(&plan);
    drive(&plan, &total);
    scratch_verify(&plan, total.accepted);

    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    /* From the last completion of the warm-up, so that long operations are timed whole. */
    double seconds = (double)(total.last_us - total.warm_us) / 1e6;
    if (!total.ops)
        die("no operation finished in the measured time");
    printf("{\"peer\":\"%s\",\"version\":\"%s\",\"postgres\":\"%s\",\"workload\":\"%s\","
           "\"via\":\"%s\",\"clients\":%" PRIu64 ",\"seconds\":%.3f,\"ops\":%" PRIu64
           ",\"ops_per_s\":%.0f,\"p50_ms\":%.3f,\"p99_ms\":%.3f,\"rejected\":%" PRIu64
           ",\"behind_ms\":%.1f,\"peak_rss_mib\":%ld,\"verified\":true}\n",
           plan.via == VIA_SQL ? "sql" : "gesta", gesta_library_version(), scratch_server_version(),
           plan.workload->name, vias[plan.via], plan.clients, seconds, total.ops,
           (double)total.ops / seconds, tally_percentile_ms(&total, 0.5),
           tally_percentile_ms(&total, 0.99), total.rejected, (double)total.behind_us / 1000,
           usage.ru_maxrss / 1024);
    gesta_domain_free(plan.domain);
    free((char *)plan.options.dsn);
    return fflush(stdout) == 0 ? 0 : 3;
}
