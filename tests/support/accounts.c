#include "tests/support/accounts.h"

#include "tests/support/test.h"

#include <jansson.h>
#include <stdlib.h>

const char *accounts_use_new_schema(void)
{
    static int used;
    const char *schema = text_of("accounts_%d", used++);
    assert_int_equal(setenv("GESTA_SCHEMA", schema, 1), 0);
    return schema;
}

int accounts_setup(UNUSED void **state)
{
    accounts_use_new_schema();
    return 0;
}

const char *accounts_id(unsigned n)
{
    return text_of("00000000-0000-7000-8000-%012u", n);
}

const char *accounts_create_line(unsigned n, const char *login)
{
    return text_of("{\"command\":\"CreateUserAccount\",\"id\":\"%s\",\"login\":\"%s\","
                   "\"email\":\"%u@example.com\"}",
                   accounts_id(n), login, n);
}

const char *accounts_outcome(const char *line)
{
    if (strcmp(line, OK_LINE) == 0)
        return "Ok";
    json_t *result = json_loads(line, 0, NULL);
    int ok = 1;
    const char *name = "";
    const char *message = "";
    if (json_unpack(result, "{sb ss ss !}", "ok", &ok, "error", &name, "message", &message) || ok ||
        !*message)
        fail_msg("not a result: %s", line);
    name = text_of("%s", name);
    json_decref(result);
    return name;
}
