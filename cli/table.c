#include "table.h"

#include <gesta/character.h>

#include <stdio.h>

/* A NULL row is that of the headings. */
static const char *text_at(const struct column *column, const json_t *row, struct cell *cell)
{
    const json_t *value = json_object_get(row, column->member);
    if (!row)
        return column->heading;
    if (!value || json_is_null(value))
        return "-";
    if (column->format)
        return column->format(value, cell);
    if (json_is_string(value))
        return json_string_value(value);
    (void)snprintf(cell->text, sizeof cell->text, "%" JSON_INTEGER_FORMAT,
                   json_integer_value(value));
    return cell->text;
}

/* Gives the text's width, and prints it unless `out` is NULL. */
static size_t lay_out(const char *text, FILE *out)
{
    size_t width = 0;
    while (*text) {
        gesta_character character = gesta_character_at(text);
        if (out && character.is_safe)
            (void)fwrite(text, character.size, 1, out);
        else if (out)
            (void)fputc('?', out);
        width += character.is_safe ? character.width : 1;
        text += character.size;
    }
    return width;
}

static void print_row(const struct column *columns, const size_t *widths, size_t count,
                      const json_t *row)
{
    size_t padding = 0;
    for (size_t i = 0; i < count; i++) {
        struct cell cell;
        printf("  %*s", (int)padding, "");
        padding = widths[i] - lay_out(text_at(&columns[i], row, &cell), stdout);
    }
    putchar('\n');
}

static size_t width_of(const struct column *column, const json_t *rows)
{
    size_t widest = lay_out(column->heading, NULL);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        struct cell cell;
        size_t width = lay_out(text_at(column, json_array_get(rows, i), &cell), NULL);
        widest = width > widest ? width : widest;
    }
    return widest;
}

void table_print(const struct column columns[MAX_COLUMNS], const json_t *rows)
{
    size_t widths[MAX_COLUMNS];
    size_t count = 0;
    for (; count < MAX_COLUMNS && columns[count].heading; count++)
        widths[count] = width_of(&columns[count], rows);
    print_row(columns, widths, count, NULL);
    for (size_t i = 0; i < json_array_size(rows); i++)
        print_row(columns, widths, count, json_array_get(rows, i));
}
