/* `accounts batch`: an event loop that keeps many commands in flight from one thread. An ordered
 * queue merges them into shared transactions, yet gives the results of running them one by one. */
#include "actions.h"
#include "lines.h"
#include "output.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_PENDING = 1024
};

/* A line that has no answer yet. One that never reached the queue waits here for its turn. */
struct pending {
    uint64_t line_number;
    bool is_queued;
    gesta_error error; /* if it is not queued */
};

struct batch {
    gesta_store *store;
    gesta_queue *queue;
    struct lines input;
    struct pending pending[MAX_PENDING]; /* a ring, from `answered` up to `accepted` */
    uint64_t accepted;
    uint64_t answered;
    int exit_code;
};

static bool has_room(const struct batch *batch)
{
    return batch->accepted - batch->answered < MAX_PENDING;
}

static gesta_status submit(struct batch *batch, const struct line *line, gesta_error *error)
{
    if (line->fault) {
        *error = (gesta_error){.status = GESTA_INVALID};
        snprintf(error->message, sizeof error->message, "%s", line->fault);
        return error->status;
    }
    gesta_value command;
    char *token;
    gesta_status status =
        gesta_command_parse(batch->store, NULL, line->text, line->size, &command, &token, error);
    if (status != GESTA_OK)
        return status;
    status = gesta_queue_submit(batch->queue, command, &(gesta_call){.token = token}, NULL, error);
    free(token);
    gesta_value_free(command);
    return status;
}

static void accept_lines(struct batch *batch)
{
    struct line line;
    while (has_room(batch) && lines_next(&batch->input, &line)) {
        struct pending *pending = &batch->pending[batch->accepted++ % MAX_PENDING];
        pending->line_number = line.number;
        pending->is_queued = submit(batch, &line, &pending->error) == GESTA_OK;
    }
}

static const struct pending *oldest(const struct batch *batch)
{
    return &batch->pending[batch->answered % MAX_PENDING];
}

static void answer_oldest(struct batch *batch, const gesta_error *result)
{
    bool is_bad_line = result->status == GESTA_INVALID || result->reason == &invalid_login ||
                       result->reason == &invalid_email;
    print_result(result, is_bad_line ? oldest(batch)->line_number : 0);
    batch->answered++;
    if (batch->exit_code < exit_code_of(result->status))
        batch->exit_code = exit_code_of(result->status);
}

/* Prints the answers that are ready, in the order of the lines. False if there were none. */
static bool answer_lines(struct batch *batch)
{
    uint64_t before = batch->answered;
    for (;;) {
        gesta_result result;
        if (batch->answered < batch->accepted && !oldest(batch)->is_queued) {
            answer_oldest(batch, &oldest(batch)->error);
        } else if (gesta_queue_next(batch->queue, false, &result)) {
            answer_oldest(batch, &result.error);
            gesta_value_free(result.reply);
        } else {
            return batch->answered > before;
        }
    }
}

/* Sleeps until the queue has news or, if there is room for it, more input has been read. */
static bool wait_for_work(struct batch *batch)
{
    bool wants_input = has_room(batch) && !batch->input.has_ended;
    struct pollfd watched[] = {{.fd = wants_input ? STDIN_FILENO : -1, .events = POLLIN},
                               {.fd = gesta_queue_fd(batch->queue), .events = POLLIN}};
    if (poll(watched, 2, -1) < 0)
        return errno == EINTR;
    return !watched[0].revents || lines_read(&batch->input, STDIN_FILENO);
}

static int loop(struct batch *batch)
{
    for (;;) {
        accept_lines(batch);
        if (answer_lines(batch)) {
            if (fflush(stdout) != 0 || ferror(stdout))
                return EXIT_FAILED; /* main() says why */
        } else if (batch->input.has_ended && batch->answered == batch->accepted) {
            return batch->exit_code;
        } else if (!wait_for_work(batch)) {
            /* The commands under way still get their answers. A line that was cut does not run. */
            perror("accounts: cannot read the input");
            batch->input = (struct lines){.has_ended = true};
            batch->exit_code = EXIT_FAILED;
        }
    }
}

int run_batch(gesta_store *store, char **operands)
{
    (void)operands;
    struct batch *batch = calloc(1, sizeof *batch);
    if (!batch) {
        perror("accounts");
        return EXIT_FAILED;
    }
    batch->store = store;

    gesta_queue_options options = {.capacity = MAX_PENDING, .ordered = true};
    gesta_error error;
    gesta_status status = gesta_queue_open(store, &options, &batch->queue, &error);
    int code = status == GESTA_OK ? loop(batch) : report(&error);
    gesta_queue_close(batch->queue);
    free(batch);
    return code;
}
