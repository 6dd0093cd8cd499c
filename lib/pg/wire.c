#include "lib/pg/wire.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

enum oid {
    OID_BOOL = 16,
    OID_BYTEA = 17,
    OID_INT8 = 20,
    OID_INT4 = 23,
    OID_TEXT = 25,
    OID_JSON = 114,
    OID_TIMESTAMPTZ = 1184,
    OID_UUID = 2950
};

enum {
    KEPT_BYTES = 1 << 20
};

/* As it goes on the wire, in big-endian order. */
struct array_header {
    uint32_t dimensions, flags, element, count, lower_bound;
};

static const int64_t POSTGRES_EPOCH_US = 946684800000000;

struct parameter *wire_start(struct wire *wire, int count, int scalars)
{
    wire->count = count;
    for (int i = 0; i < count; i++) {
        struct parameter *p = &wire->parameters[i];
        *p = (struct parameter){.data = p->data, .capacity = p->capacity, .is_array = i >= scalars};
    }
    return wire->parameters;
}

bool wire_finish(struct wire *wire, const char **values, int *sizes, int *formats)
{
    for (int i = 0; i < wire->count; i++) {
        struct parameter *p = &wire->parameters[i];
        if (p->failed)
            return false;
        uint32_t count = htobe32(p->count);
        if (p->is_array && p->count)
            memcpy(p->data + offsetof(struct array_header, count), &count, sizeof count);
        values[i] = p->has_value ? p->data : NULL;
        sizes[i] = (int)p->size;
        formats[i] = 1;
    }
    return true;
}

static void free_above(struct wire *wire, int count, size_t kept)
{
    for (int i = 0; i < count; i++) {
        if (wire->parameters[i].capacity > kept) {
            free(wire->parameters[i].data);
            wire->parameters[i] = (struct parameter){0};
        }
    }
}

void wire_trim(struct wire *wire)
{
    free_above(wire, wire->count, KEPT_BYTES);
}

void wire_free(struct wire *wire)
{
    free_above(wire, WIRE_PARAMETERS, 0);
}

static bool grow(struct parameter *to, size_t needed)
{
    size_t capacity = needed + needed / 2 + 256;
    char *data = needed < INT32_MAX ? realloc(to->data, capacity) : NULL;
    if (data) {
        to->data = data;
        to->capacity = capacity;
    }
    to->failed |= !data;
    return data;
}

static inline void put(struct parameter *to, enum oid oid, const void *data, size_t size)
{
    size_t needed = to->size + sizeof(struct array_header) + sizeof(uint32_t) + size;
    if ((!data && !to->is_array) || (needed > to->capacity && !grow(to, needed)))
        return;
    if (to->is_array) {
        if (!to->count) {
            /* The flag says that there may be NULLs; the server looks for itself. */
            struct array_header header = {htobe32(1), htobe32(1), htobe32(oid), 0, htobe32(1)};
            memcpy(to->data, &header, sizeof header);
            to->size = sizeof header;
        }
        uint32_t length = data ? htobe32((uint32_t)size) : UINT32_MAX;
        memcpy(to->data + to->size, &length, sizeof length);
        to->size += sizeof length;
    }
    if (data) {
        memcpy(to->data + to->size, data, size);
        to->size += size;
        to->has_value = true;
    }
    to->count++;
}

void wire_bool(struct parameter *to, bool value)
{
    put(to, OID_BOOL, &(uint8_t){value}, 1);
}

void wire_int4(struct parameter *to, int32_t value)
{
    put(to, OID_INT4, &(uint32_t){htobe32((uint32_t)value)}, sizeof value);
}

void wire_int8(struct parameter *to, int64_t value)
{
    put(to, OID_INT8, &(uint64_t){htobe64((uint64_t)value)}, sizeof value);
}

void wire_no_int8(struct parameter *to)
{
    put(to, OID_INT8, NULL, 0);
}

void wire_id(struct parameter *to, gesta_id value)
{
    put(to, OID_UUID, gesta_id_is_nil(value) ? NULL : value.bytes, sizeof value.bytes);
}

void wire_time(struct parameter *to, gesta_time value)
{
    uint64_t us = htobe64((uint64_t)(value.unix_us - POSTGRES_EPOCH_US));
    put(to, OID_TIMESTAMPTZ, &us, sizeof us);
}

void wire_text(struct parameter *to, const char *text)
{
    put(to, OID_TEXT, text, text ? strlen(text) : 0);
}

void wire_json(struct parameter *to, const char *text, size_t size)
{
    put(to, OID_JSON, text, size);
}

void wire_bytes(struct parameter *to, gesta_bytes value)
{
    put(to, OID_BYTEA, value.data, value.size);
}

static inline void get(const PGresult *result, int row, int column, void *value, size_t size)
{
    if (PQgetlength(result, row, column) == (int)size)
        memcpy(value, PQgetvalue(result, row, column), size);
}

int row_count(const PGresult *result)
{
    return PQntuples(result);
}

bool column_bool(const PGresult *result, int row, int column)
{
    return PQgetlength(result, row, column) == 1 && *PQgetvalue(result, row, column);
}

int32_t column_int4(const PGresult *result, int row, int column)
{
    uint32_t value = 0;
    get(result, row, column, &value, sizeof value);
    return (int32_t)be32toh(value);
}

int64_t column_int8(const PGresult *result, int row, int column)
{
    uint64_t value = 0;
    get(result, row, column, &value, sizeof value);
    return (int64_t)be64toh(value);
}

gesta_id column_id(const PGresult *result, int row, int column)
{
    gesta_id value = {0};
    get(result, row, column, value.bytes, sizeof value.bytes);
    return value;
}

gesta_time column_time(const PGresult *result, int row, int column)
{
    int64_t us = column_int8(result, row, column);
    return (gesta_time){us > INT64_MAX - POSTGRES_EPOCH_US ? INT64_MAX : us + POSTGRES_EPOCH_US};
}

gesta_bytes column_bytes(const PGresult *result, int row, int column)
{
    int size = PQgetlength(result, row, column);
    if (!size && PQgetisnull(result, row, column))
        return (gesta_bytes){0};
    return (gesta_bytes){PQgetvalue(result, row, column), (size_t)size};
}

bool array_int4(gesta_bytes array, size_t n, int32_t *value)
{
    uint32_t element[2]; /* its length, then itself */
    size_t offset = sizeof(struct array_header) + n * sizeof element;
    if (offset + sizeof element > array.size)
        return false;
    memcpy(element, (const char *)array.data + offset, sizeof element);
    *value = (int32_t)be32toh(element[1]);
    return true;
}
