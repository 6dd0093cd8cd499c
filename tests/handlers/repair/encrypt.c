/* Personal text that comes, or was stored, unencrypted. */
#include "tests/support/admin.h"
#include "tests/support/plant.h"
#include "tests/support/transfer.h"

#include <stdio.h>

struct guest {
    const char *name;
};
struct booked {
    gesta_id guest;
    const char *address;
};
static GESTA_TYPE(guest, "Guest", GESTA_OPTIONAL(guest, name));
static const gesta_field guest_fields[] = {GESTA_OPTIONAL(guest, name)};
static const gesta_type room_type = {"Room", sizeof(struct guest), guest_fields, 1};

/* Each type twice: before and after its text became personal. */
static const gesta_field name_fields[2][1] = {{GESTA_FIELD(guest, name)},
                                              {GESTA_FIELD(guest, name, .personal = true)}};
static const gesta_field booked_fields[2][2] = {
    {GESTA_FIELD(booked, guest), GESTA_FIELD(booked, address)},
    {GESTA_FIELD(booked, guest),
     GESTA_FIELD(booked, address, .personal = true, .subject = "guest")}};
static const gesta_type arrived_types[] = {{"Arrived", sizeof(struct guest), name_fields[0], 1},
                                           {"Arrived", sizeof(struct guest), name_fields[1], 1}};
static const gesta_type booked_types[] = {{"Booked", sizeof(struct booked), booked_fields[0], 2},
                                          {"Booked", sizeof(struct booked), booked_fields[1], 2}};
static const gesta_type remind_types[] = {{"Remind", sizeof(struct booked), booked_fields[0], 2},
                                          {"Remind", sizeof(struct booked), booked_fields[1], 2}};
static const gesta_type stay_types[] = {{"Stay", sizeof(struct booked), booked_fields[0], 2},
                                        {"Stay", sizeof(struct booked), booked_fields[1], 2}};
static const gesta_step stay_steps[] = {{.name = "leave", .awaits = true}};
static const gesta_saga stays[] = {{.data = &stay_types[0], .steps = stay_steps, .step_count = 1},
                                   {.data = &stay_types[1], .steps = stay_steps, .step_count = 1}};
static const gesta_type came_type = {"Came", sizeof(struct guest), name_fields[0], 1};

static void apply_guest(void *state, gesta_value event, UNUSED gesta_arena *arena)
{
    *(struct guest *)state = *(const struct guest *)event.data;
}

static void apply_room(void *state, gesta_value event, UNUSED gesta_arena *arena)
{
    ((struct guest *)state)->name = ((const struct booked *)event.data)->address;
}

static void from_came(void *to, const void *from, UNUSED gesta_arena *arena)
{
    *(struct guest *)to = *(const struct guest *)from;
}

static gesta_status keep_name(gesta_sets *sets, const void *state)
{
    return gesta_set_insert(sets, LOGIN(((const struct guest *)state)->name));
}

static gesta_status ignore(UNUSED gesta_unit *unit, UNUSED gesta_value command)
{
    return GESTA_OK;
}

static void use_hotel(struct fixture *fixture, bool is_personal)
{
    gesta_store_close(fixture->store);
    fixture->store = NULL;
    gesta_domain_free(fixture->domain);
    gesta_domain *domain = fixture->domain = gesta_domain_new(NULL);
    gesta_aggregate(domain, &guest_type, apply_guest, GESTA_TYPES(&arrived_types[is_personal]));
    gesta_upcast(domain, &guest_type, &came_type, &arrived_types[is_personal], from_came);
    gesta_constraint(domain, &guest_type, &unique_login_type, &login_taken);
    gesta_on_state(domain, &guest_type, keep_name, GESTA_TYPES(&unique_login_type));
    gesta_aggregate(domain, &room_type, apply_room, GESTA_TYPES(&booked_types[is_personal]));
    gesta_declare_saga(domain, &stays[is_personal]);
    gesta_on_command(domain, &remind_types[is_personal], ignore);
}

static void open_hotel(struct fixture *fixture, bool is_personal)
{
    use_hotel(fixture, is_personal);
    fixture->store = fixture_open(fixture, (gesta_options){0});
}

static int hotel_teardown(void **state)
{
    struct fixture *fixture = *state;
    int result = fixture_teardown(state);
    db_run(fixture->db, "DROP SCHEMA IF EXISTS gesta, source CASCADE");
    return result;
}
#define HOTEL_TEST(name) cmocka_unit_test_teardown(name, hotel_teardown)

static const char *forget(struct fixture *fixture, uint64_t guest)
{
    gesta_unit *unit = fixture_unit(fixture);
    gesta_forget(unit, nth(guest));
    return fixture_flush(fixture, unit);
}

static const char *text_in(struct fixture *fixture, const gesta_type *type, uint64_t id)
{
    gesta_value state;
    assert_status(
        gesta_query_state(fixture->store, type, nth(id), NULL, NULL, &state, NULL, &fixture->error),
        GESTA_OK, fixture->error);
    const char *text = text_of("%s", ((const struct guest *)state.data)->name);
    gesta_value_free(state);
    return text;
}

/* All personal text here begins with a tilde. */
static int64_t plain_rows(struct fixture *fixture)
{
    return db_number(fixture->db,
                     "SELECT count(*) FROM (SELECT data FROM gesta.event UNION ALL "
                     "SELECT command FROM gesta.scheduled_command UNION ALL "
                     "SELECT state FROM gesta.snapshot) stored WHERE data::text LIKE '%%~%%'");
}

static const char *history(void)
{
    return text_of(
        "%s%s%s", line_of(1, "Guest", 1, "Arrived", "{'name':'~ada','extra':7}"),
        line_of(2, "Guest", 2, "Came", "{'name':'~bob'}"),
        line_of(3, "Room", 9, "Booked", text_of("{'guest':'%s','address':'~lane'}", ID(1))));
}

static void assert_history_is_erasable(struct fixture *fixture)
{
    assert_int_equal(plain_rows(fixture), 0);
    assert_string_equal(db_text(fixture->db, "SELECT max(data ->> 'extra') FROM gesta.event"), "7");
    assert_string_equal(text_in(fixture, &guest_type, 2), "~bob");
    assert_string_equal(text_in(fixture, &room_type, 9), "~lane");
    assert_contains(ADMIN(fixture, 0, "import", FILE_OF(history())).out, "0 imported, 3 already");

    assert_string_equal(forget(fixture, 1), "Ok");
    assert_string_equal(text_in(fixture, &guest_type, 1), GESTA_ERASED);
    assert_string_equal(text_in(fixture, &room_type, 9), GESTA_ERASED);
    assert_int_equal(owner_of(fixture, LOGIN("~ada")), 0);
    assert_contains(ADMIN(fixture, 0, "import", FILE_OF(history())).out, "0 imported, 3 already");
    assert_int_equal(plain_rows(fixture), 0);
    ADMIN(fixture, 0, "verify");
}

static void an_import_encrypts_old_event_types_too(void **state)
{
    struct fixture *fixture = *state;
    open_hotel(fixture, true);
    const char *cut = line_of(1, "Guest", 1, "Arrived", "{'name':'~a\\u0000da'}");
    assert_contains(ADMIN(fixture, 1, "import", FILE_OF(cut)).err, "name: has \\u0000");
    ADMIN(fixture, 0, "import", FILE_OF(history()));
    assert_history_is_erasable(fixture);
}

static void text_from_before_its_field_was_personal_must_be_encrypted_first(void **state)
{
    struct fixture *fixture = *state;
    open_hotel(fixture, false);
    ADMIN(fixture, 0, "import", FILE_OF(history()));
    gesta_unit *unit = fixture_unit(fixture);
    gesta_send(unit, (gesta_value){&remind_types[0], &(struct booked){nth(3), "~road"}},
               &(gesta_schedule){.after_ms = 3600000}, NULL);
    gesta_saga_start(unit, &stays[0], nth(8),
                     (gesta_value){&stay_types[0], &(struct booked){nth(5), "~street"}});
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
    db_run(fixture->db, "INSERT INTO gesta.snapshot SELECT version, aggregate_id, id, id, id, "
                        "aggregate_type, data FROM gesta.event WHERE version = 1");

    open_hotel(fixture, true);
    assert_string_equal(text_in(fixture, &guest_type, 1), "~ada"); /* which no cache may keep */
    assert_string_equal(text_in(fixture, &room_type, 9), "~lane");
    for (uint64_t guest = 1; guest <= 3; guest++) {
        assert_string_equal(forget(fixture, guest), "Incompatible");
        assert_contains(fixture->error.message, "`admin encrypt`");
    }
    assert_string_equal(forget(fixture, 5), "Incompatible");
    assert_string_equal(forget(fixture, 4), "Ok");
    const char *said = ADMIN(fixture, 1, "verify").out;
    assert_contains(said, text_of("plain: event 1 (\"Came\") of Guest %s\n", ID(2)));
    assert_contains(said, "plain: sent command ");

    assert_string_equal(ADMIN(fixture, 0, "encrypt").out, "encrypted: 5, erased: 0, left: 0\n");
    assert_string_equal(ADMIN(fixture, 0, "encrypt").out, "encrypted: 0, erased: 0, left: 0\n");
    assert_history_is_erasable(fixture);
    assert_string_equal(forget(fixture, 3), "Ok");
    assert_string_equal(forget(fixture, 5), "Ok");
}

static void text_of_a_subject_who_was_forgotten_before_is_erased(void **state)
{
    struct fixture *fixture = *state;
    open_hotel(fixture, false);
    ADMIN(fixture, 0, "import", FILE_OF(history()));
    plant_event(fixture->db, "Guest", nth(1), (gesta_raw_event){"gesta:Forgotten", "{}"});
    db_run(fixture->db,
           "INSERT INTO gesta.subject VALUES ('%s', decode(repeat('00', 72), 'hex'));"
           "DELETE FROM gesta.set_constraint WHERE aggregate_id = '%s'",
           ID(1), ID(1));

    open_hotel(fixture, true);
    assert_string_equal(text_in(fixture, &guest_type, 1), "~ada");
    assert_string_equal(text_in(fixture, &room_type, 9), "~lane");
    assert_contains(ADMIN(fixture, 0, "encrypt").out, "encrypted: 1, erased: 2, left: 0\n");
    assert_int_equal(plain_rows(fixture), 0);
    assert_string_equal(text_in(fixture, &guest_type, 1), GESTA_ERASED);
    assert_string_equal(text_in(fixture, &room_type, 9), GESTA_ERASED);
    ADMIN(fixture, 0, "verify");
}

struct held {
    gesta_id guest;
    const char *address;
    int64_t nights;
};
static GESTA_TYPE(held, "Held", GESTA_FIELD(held, guest, .was = "who"),
                  GESTA_FIELD(held, address, .personal = true, .subject = "guest"),
                  GESTA_FIELD(held, nights));
static const gesta_type suite_type = {"Suite", sizeof(struct guest), guest_fields, 1};

static void apply_suite(void *state, gesta_value event, UNUSED gesta_arena *arena)
{
    ((struct guest *)state)->name = GESTA_AS(event, held)->address;
}

static void text_in_an_event_that_does_not_decode_counts_too(void **state)
{
    struct fixture *fixture = *state;
    use_hotel(fixture, true);
    gesta_aggregate(fixture->domain, &suite_type, apply_suite, GESTA_TYPES(&held_type));

    const char *lacks_nights = text_of("{'who':'%s','address':'~lane'}", ID(1));
    assert_exit(import_text(fixture, line_of(1, "Suite", 9, "Held", lacks_nights)), 0);
    fixture->store = fixture_open(fixture, (gesta_options){0});
    assert_string_equal(forget(fixture, 1), "Incompatible");
    assert_contains(fixture->error.message, "`admin encrypt`");

    assert_string_equal(ADMIN(fixture, 0, "encrypt").out, "encrypted: 1, erased: 0, left: 0\n");
    assert_int_equal(plain_rows(fixture), 0);
    assert_string_equal(db_text(fixture->db, "SELECT subjects[1] FROM gesta.event"), ID(1));
}

static void nobody_is_forgotten_while_a_long_log_is_unsearched(void **state)
{
    struct fixture *fixture = *state;
    open_hotel(fixture, false);
    gesta_unit *unit = fixture_unit(fixture);
    const void *room = gesta_create(unit, &room_type, nth(9));
    for (uint64_t n = 1; n <= 1500; n++)
        gesta_emit(unit, room, (gesta_value){&booked_types[0], &(struct booked){nth(n), "~lane"}});
    assert_string_equal(fixture_flush(fixture, unit), "Ok");

    use_hotel(fixture, true);
    fixture->store = fixture_open(fixture, (gesta_options){.no_backfill = true});
    assert_string_equal(forget(fixture, 1500), "Incompatible");
    assert_contains(fixture->error.message, "yet to be searched");
    assert_string_equal(ADMIN(fixture, 0, "encrypt").out, "encrypted: 1500, erased: 0, left: 0\n");
    assert_string_equal(forget(fixture, 1500), "Ok");
    assert_string_equal(text_in(fixture, &room_type, 9), GESTA_ERASED);
}

static void the_applications_role_imports_but_only_the_owner_encrypts(void **state)
{
    struct fixture *fixture = *state;
    if (fixture->db->pooler)
        skip(); /* which knows only its own role */
    open_hotel(fixture, false);
    const char *role = text_of("%s_app", fixture->db->name);
    db_run(fixture->db, "CREATE ROLE %s LOGIN; SELECT gesta.grant_rights('%s', true)", role, role);
    struct test_db as_role = *fixture->db;
    (void)snprintf(as_role.dsn, sizeof as_role.dsn, "%.900s user=%s", fixture->db->dsn, role);

    struct fixture app = {.db = &as_role, .domain = fixture->domain};
    ADMIN(&app, 0, "import", FILE_OF(history()));
    use_hotel(fixture, true);
    app.domain = fixture->domain;
    assert_contains(ADMIN(&app, 3, "encrypt").err, "as the store's owner");
    assert_int_equal(plain_rows(fixture), 3);
    db_run(fixture->db, "DROP OWNED BY %s; DROP ROLE %s", role, role);
}

static void arrive(struct fixture *fixture, uint64_t guest, const char *name)
{
    gesta_unit *unit = fixture_unit(fixture);
    gesta_emit(unit, gesta_get(unit, &guest_type, nth(guest)),
               (gesta_value){&arrived_types[1], &(struct guest){name}});
    gesta_emit(unit, gesta_get(unit, &room_type, nth(9)),
               (gesta_value){&booked_types[1], &(struct booked){nth(guest), name}});
    assert_string_equal(fixture_flush(fixture, unit), "Ok");
}

static void an_export_with_erased_subjects_and_plain_text_imports_whole(void **state)
{
    struct fixture *fixture = *state;
    open_hotel(fixture, true);
    plant_event(fixture->db, "Guest", nth(2), (gesta_raw_event){"Came", "{\"name\":\"~robert\"}"});
    arrive(fixture, 1, "~ada");
    arrive(fixture, 2, "~bob"); /* under a key, although the import must make one for the first */
    const char *before = lines_in(fixture, "gesta");
    assert_string_equal(forget(fixture, 1), "Ok");
    arrive(fixture, 3, "~ada");
    const char *after = lines_in(fixture, "gesta");

    /* All at once, and as a copy that follows the log. */
    const char *const firsts[] = {"", before};
    for (size_t i = 0; i < COUNT(firsts); i++) {
        use_hotel(fixture, true);
        db_run(fixture->db, "DROP SCHEMA gesta CASCADE");
        ADMIN(fixture, 0, "import", FILE_OF(firsts[i]));
        fixture->store = fixture_open(fixture, (gesta_options){0});
        ADMIN(fixture, 0, "import", "--dry-run", FILE_OF(after));
        ADMIN(fixture, 0, "import", FILE_OF(after));
        assert_contains(ADMIN(fixture, 0, "import", FILE_OF(before, after)).out, "0 imported");

        assert_string_equal(row_counts(fixture), "10 2 0");
        assert_int_equal(plain_rows(fixture), 0);
        assert_string_equal(text_in(fixture, &guest_type, 1), GESTA_ERASED);
        assert_string_equal(text_in(fixture, &guest_type, 2), "~bob");
        assert_int_equal(owner_of(fixture, LOGIN("~ada")), 3);
        ADMIN(fixture, 0, "verify");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOTEL_TEST(an_import_encrypts_old_event_types_too),
        HOTEL_TEST(text_from_before_its_field_was_personal_must_be_encrypted_first),
        HOTEL_TEST(text_of_a_subject_who_was_forgotten_before_is_erased),
        HOTEL_TEST(text_in_an_event_that_does_not_decode_counts_too),
        HOTEL_TEST(nobody_is_forgotten_while_a_long_log_is_unsearched),
        HOTEL_TEST(the_applications_role_imports_but_only_the_owner_encrypts),
        HOTEL_TEST(an_export_with_erased_subjects_and_plain_text_imports_whole),
    };
    return RUN_PLAIN_FIXTURE_TESTS(tests);
}
