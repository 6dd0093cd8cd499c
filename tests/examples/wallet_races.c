/* Several wallets on one database, under concurrent transfers, repeats and kill -9. */
#include "tests/support/random.h"
#include "tests/support/test.h"
#include "tests/support/wallet.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum {
    WALLETS = 3,
    ACCOUNTS = 5,
    CLIENTS = 8,
    TRANSFERS = 600,
    KILLS = 8,
    MOST_TRIES = 1000
};

/* Transfer n moves BASE_CENTS + n cents, so its amount tells its lines from all others. */
#define BASE_CENTS 1000
#define FUNDS "30.00"
#define FUNDS_CENTS 3000

struct transfer {
    int from, to;
    enum {
        UNSETTLED,
        ACKNOWLEDGED,
        REFUSED
    } outcome;
    char answer[64];
};

struct race {
    pthread_mutex_t lock;
    struct wallet wallets[WALLETS]; /* under the lock; the port is 0 while one is down */
    struct transfer transfers[TRANSFERS];
    atomic_int next, unanswered, surprises;
};

static void start_together(struct test_db *db, struct wallet *wallets)
{
    for (int i = 0; i < WALLETS; i++)
        wallets[i].program = WALLET_LAUNCH(db->dsn, "--timeout-ms", "50000");
    for (int i = 0; i < WALLETS; i++)
        wallets[i] = wallet_await(wallets[i].program);
}

/* A dead wallet's port may be anybody's, so nothing connects to it. */
static int send_transfer(struct race *race, int n, int wallet)
{
    char line[100];
    char key[100];
    int cents = BASE_CENTS + n;
    snprintf(line, sizeof line, POST "transfer?from=%d&to=%d&amount=%d.%02d",
             race->transfers[n].from, race->transfers[n].to, cents / 100, cents % 100);
    snprintf(key, sizeof key, "Idempotency-Key: transfer-%d\r\n\r\n", n);
    pthread_mutex_lock(&race->lock);
    while (!race->wallets[wallet % WALLETS].port)
        wallet++;
    int fd = http_connect(race->wallets[wallet % WALLETS].port);
    pthread_mutex_unlock(&race->lock);
    http_send(fd, line, key);
    return fd;
}

/* Repeats a transfer that was sent on `fd` until it has an answer. */
static void settle(struct race *race, int n, int fd)
{
    struct transfer *transfer = &race->transfers[n];
    struct http_answer answer = http_finish(fd);
    for (int tries = 0; answer.status == 0 && tries < MOST_TRIES; tries++) {
        race->unanswered++;
        answer = http_finish(send_transfer(race, n, n + tries));
    }
    bool is_new = transfer->outcome != ACKNOWLEDGED;
    if (answer.status == 200 && is_new) {
        transfer->outcome = ACKNOWLEDGED;
        snprintf(transfer->answer, sizeof transfer->answer, "%.63s", answer.body);
    } else if (answer.status == 409) { /* perhaps before the funds came for its twin */
        transfer->outcome = is_new ? REFUSED : ACKNOWLEDGED;
    } else if (answer.status != 200 || strcmp(answer.body, transfer->answer) != 0) {
        fprintf(stderr, "transfer %d got %d %s\n", n, answer.status, answer.body);
        race->surprises++;
    }
}

/* Every other transfer goes to two wallets at once, as from a client that lost patience. */
static void *run_client(void *context)
{
    struct race *race = context;
    for (int n; (n = race->next++) < TRANSFERS;) {
        int first = send_transfer(race, n, n);
        if (n % 2)
            settle(race, n, send_transfer(race, n, n + 1));
        settle(race, n, first);
    }
    return NULL;
}

static void publish(struct race *race, int i, struct wallet wallet)
{
    pthread_mutex_lock(&race->lock);
    race->wallets[i] = wallet;
    pthread_mutex_unlock(&race->lock);
}

static void kill_and_restart(struct race *race, struct test_db *db, int i)
{
    struct program *victim = race->wallets[i].program;
    publish(race, i, (struct wallet){0});
    assert_int_equal(kill(victim->pid, SIGKILL), 0);
    assert_int_equal(program_finish(victim)->signal, SIGKILL);
    assert_string_equal(victim->err, "");
    publish(race, i, WALLET_START(db->dsn, "--timeout-ms", "50000"));
}

static void assert_applied_as_answered(struct race *race, struct test_db *db)
{
    int acknowledged = 0;
    for (int n = 0; n < TRANSFERS; n++) {
        const struct transfer *transfer = &race->transfers[n];
        const char *accounts = db_text(db,
                                       "SELECT string_agg(account::text, '>' ORDER BY cents)"
                                       " FROM gesta.wallet_statement WHERE abs(cents) = %d",
                                       BASE_CENTS + n);
        assert_int_not_equal(transfer->outcome, UNSETTLED);
        if (transfer->outcome == REFUSED) {
            assert_string_equal(accounts, "");
            continue;
        }
        acknowledged++;
        assert_string_equal(accounts, text_of("%d>%d", transfer->from, transfer->to));
        assert_string_equal(transfer->answer,
                            db_text(db,
                                    "SELECT '{\"balance\":\"' || round(balance / 100.0, 2) || '\"}'"
                                    " FROM gesta.wallet_statement WHERE cents = -%d",
                                    BASE_CENTS + n));
    }
    print_message("%d acknowledged, %d refused, %d requests cut off\n", acknowledged,
                  TRANSFERS - acknowledged, (int)race->unanswered);
    assert_in_range(acknowledged, 1, TRANSFERS - 1);
    assert_int_equal(db_number(db, "SELECT count(*) FROM gesta.event"),
                     2 * ACCOUNTS + 2 * acknowledged);
}

static void assert_all_wallets_agree_with_the_statement(struct race *race, struct test_db *db)
{
    for (int account = 0; account < ACCOUNTS; account++) {
        const char *balance = db_text(
            db, "SELECT round(sum(cents) / 100, 2) FROM gesta.wallet_statement WHERE account = %d",
            account);
        for (int i = 0; i < WALLETS; i++)
            assert_balance(
                wallet_ask(race->wallets[i], text_of(GET "balance?accountId=%d", account), NULL),
                balance);
    }
}

static void money_survives_races_repeats_and_kills(void **state)
{
    static struct race race = {.lock = PTHREAD_MUTEX_INITIALIZER};
    struct test_db *db = *state;
    uint64_t seed = 1;
    for (int n = 0; n < TRANSFERS; n++) {
        int from = (int)random_below(&seed, ACCOUNTS);
        int to = (from + 1 + (int)random_below(&seed, ACCOUNTS - 1)) % ACCOUNTS;
        race.transfers[n] = (struct transfer){.from = from, .to = to};
    }
    start_together(db, race.wallets);
    for (int account = 0; account < ACCOUNTS; account++)
        wallet_fund(race.wallets[account % WALLETS], account, FUNDS);

    pthread_t clients[CLIENTS];
    for (int i = 0; i < CLIENTS; i++)
        assert_int_equal(pthread_create(&clients[i], NULL, run_client, &race), 0);
    for (int kills = 1; kills <= KILLS; kills++) {
        while (race.next < kills * TRANSFERS / (KILLS + 1))
            usleep(1000);
        kill_and_restart(&race, db, kills % WALLETS);
        assert_int_equal(db_number(db, "SELECT sum(cents) FROM gesta.wallet_statement"),
                         ACCOUNTS * FUNDS_CENTS);
    }
    for (int i = 0; i < CLIENTS; i++)
        pthread_join(clients[i], NULL);

    assert_int_equal(race.surprises, 0);
    assert_true(race.unanswered > 0);
    assert_applied_as_answered(&race, db);
    assert_all_wallets_agree_with_the_statement(&race, db);
    wallet_audit(db);
    for (int i = 0; i < WALLETS; i++)
        assert_string_equal(wallet_stop(race.wallets[i]), "");
}

/* A repeat that sees the emptied account, but missed the token, would be refused. */
static void simultaneous_repeats_of_a_last_payment_all_succeed(void **state)
{
    struct test_db *db = *state;
    struct wallet wallets[WALLETS];
    start_together(db, wallets);
    wallet_fund(wallets[0], 0, "1.00");
    assert_balance(wallet_ask(wallets[0], POST "open?accountId=1", NULL), "0.00");
    const int rounds = 30;
    for (int round = 0; round < rounds; round++) {
        const char *line =
            text_of(POST "transfer?from=%d&to=%d&amount=1", round % 2, 1 - round % 2);
        int fds[4 * WALLETS];
        for (size_t i = 0; i < COUNT(fds); i++)
            fds[i] = wallet_send(wallets[i % WALLETS], line, text_of("%d", round));
        for (size_t i = 0; i < COUNT(fds); i++)
            assert_balance(http_finish(fds[i]), "0.00");
    }
    assert_int_equal(db_number(db, "SELECT count(*) FROM gesta.event"), 3 + 2 * rounds);
    wallet_audit(db);
    for (int i = 0; i < WALLETS; i++)
        assert_string_equal(wallet_stop(wallets[i]), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(money_survives_races_repeats_and_kills, db_setup,
                                        db_teardown),
        cmocka_unit_test_setup_teardown(simultaneous_repeats_of_a_last_payment_all_succeed,
                                        db_setup, db_teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
