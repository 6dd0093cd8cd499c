#include "lib/ops/statement_sql.h"

#include "domain/crypto/fold.h"
#include "domain/unit/statement.h"
#include "lib/pg/function_call.h"
#include "lib/pg/id_array.h"

#define TIME_OR_NULL(time) ((time).unix_us ? gesta_time_format(time).text : NULL)

struct writer {
    gesta_arena *arena;
    const char *schema;
    struct change_statement *statement;
};

static bool write_call(struct writer writer, struct call call)
{
    struct change_statement written;
    if (!statement_for_call(writer.arena, writer.schema, call, &written))
        return false;

    struct change_statement *statement = writer.statement;
    statement->sql = written.sql;
    memcpy(statement->name, written.name, sizeof written.name);
    statement->values = written.values;
    statement->value_count = written.value_count;
    return true;
}

static bool write_send(struct writer writer, const struct send *send)
{
    return write_call(writer, CALL("schedule_command", ID_OR_NULL(send->id), send->name, send->type,
                                   send->command.text, TIME_OR_NULL(send->at),
                                   NUMBER(send->after_ms), NUMBER(send->queue), send->metadata.text,
                                   send->hides_name ? NULL : send->name));
}

static bool write_erasure(struct writer writer, const struct change_erasure *erasure)
{
    gesta_id_text subject = gesta_id_format(erasure->subject);
    if (!erasure->is_whole)
        return write_call(writer, CALL("destroy_key", subject.text));
    return write_call(writer, CALL("forget_subject", subject.text, erasure->metadata.text,
                                   gesta_id_format(erasure->id).text, TIME_OR_NULL(erasure->time)));
}

static bool write_redacted(struct writer writer, const struct change_redacted *redacted)
{
    const char *ids = id_array(writer.arena, redacted->ids, redacted->count);
    return ids && write_call(writer, CALL("drop_unkept_keys", redacted->type, ids));
}

static bool write_statement(struct writer writer)
{
    const struct change_statement *statement = writer.statement;
    switch (statement->kind) {
    case STATEMENT_SEND:
        return write_send(writer, statement->send);
    case STATEMENT_ERASURE:
        return write_erasure(writer, statement->erasure);
    case STATEMENT_REDACTED:
        return write_redacted(writer, statement->redacted);
    case STATEMENT_UNICODE_CHECK:
        return write_call(
            writer, CALL("confirm_unicode", NUMBER(statement->set_code), fold_unicode_version()));
    case STATEMENT_SQL:
        break;
    }
    return true;
}

void statements_write_sql(const struct changeset *changes, gesta_arena *arena, const char *schema)
{
    for (size_t i = 0; i < changes->statement_count; i++) {
        struct change_statement *statement = &changes->statements[i];
        if (!statement->sql && !write_statement((struct writer){arena, schema, statement}))
            return;
    }
}
