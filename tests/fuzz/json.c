/* What the codec reads it can write, and what it writes it reads back unchanged. */
#include "tests/domain/json/codec.h"
#include "tests/fuzz/fuzz.h"

static void go_round(const gesta_type *type, struct json_text json, enum json_mode mode)
{
    gesta_error error;
    void *data = NULL;
    gesta_status status = json_decode(&scratch, type, json, mode, &data, &error);
    require(status == GESTA_OK || (status == GESTA_INVALID && *error.message));
    if (status)
        return;
    struct json_text written[2];
    for (size_t i = 0; i < 2; i++) {
        require(
            !json_encode(&scratch, (gesta_value){type, data}, mode, SIZE_MAX, &written[i], NULL));
        require(!json_check(written[i], true, NULL));
        require(!json_decode(&scratch, type, written[i], mode, &data, NULL));
    }
    require(strcmp(written[0].text, written[1].text) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    enum json_mode mode = *data % 3;
    size_t choice = *data / 3 % (any_type.field_count + 2);
    if (choice < any_type.field_count) { /* the input is the value of one field */
        char name[32];
        (void)snprintf(name, sizeof name, "{\"%s\":", any_type.fields[choice].name);
        char *text = framed(name, data + 1, size - 1, "}");
        go_round(&any_type, text_of(text), mode);
        free(text);
    } else {
        go_round(choice % 2 ? &node_type : &sample_type,
                 (struct json_text){(const char *)data + 1, size - 1}, mode);
    }
    arena_free(&scratch);
    return 0;
}
