#!/usr/bin/env bash
# Declarations work across files and compilers, slips in them are caught, and the released way of
# declaring still builds and runs.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

install_gesta
export LD_LIBRARY_PATH=$libdir
strict=(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror -I"$prefix/include")
libs=(-L"$libdir" -lgesta)

cat >shop.h <<'C'
#include <gesta/gesta.h>
GESTA_STRUCT(line, "Line", (const char *, sku));
GESTA_STRUCT(cart, "Cart", GESTA_LIST_OF(struct line, lines, line_count),
             GESTA_OPTIONAL_OF(int, discount), GESTA_KEY_TEXT(code, GESTA_EXACT));
GESTA_STRUCT(closed, "Closed");
C

# Prints the value that another file makes, if it has this file's type.
cat >main.c <<'C'
#include "shop.h"
gesta_value make(void);
int main(void)
{
    char *json = NULL;
    gesta_error error;
    gesta_value value = make();
    if (!GESTA_AS(value, line))
        return puts("another type");
    puts(gesta_value_to_json(value, &json, &error) ? error.message : json);
    return 0;
}
C
maker() { echo "$1 gesta_value make(void) { gesta_value v = {&line_type, &tea}; return v; }"; }
{ echo '#include "shop.h"' && maker 'static const struct line tea = {"tea"};'; } >make.c
{ echo '#include "shop.h"' && maker 'static const line tea = {"tea"}; extern "C"'; } >make.cpp
{ echo '#include <gesta/gesta.h>' &&
    maker 'GESTA_STRUCT(line, "Line", (long, n)); static const struct line tea = {1};'; } >other.c

cat >outlived.c <<'C'
#include "shop.h"
int main(int argc, char **argv)
{
    gesta_value value = GESTA_EMPTY(closed), copy;
    gesta_error error;
    if (argc > 0)
        value = GESTA_VALUE(line, .sku = argv[0]);
    puts(gesta_value_copy(value, &copy, &error) ? error.message : "copied");
    return 0;
}
C

cat >unlisted.c <<'C'
#include <gesta/gesta.h>
struct user { const char *login, *email; };
GESTA_TYPE(user, "User", GESTA_FIELD(user, login));
int main(void)
{
    gesta_value copy;
    gesta_error error;
    puts(gesta_value_copy(GESTA_VALUE(user, "a", "b"), &copy, &error) ? error.message : "copied");
    return 0;
}
C

# prints TEXT COMPILER-ARGUMENT...: the program builds, and its output has the text.
prints() {
    "$cc" "${strict[@]}" -std=c11 "${@:2}" -o program "${libs[@]}"
    [[ $(ASAN_OPTIONS=detect_leaks=0 ./program) == *"$1"* ]] || fail "$cc ${*:2}: no \"$1\""
}

# refused TEXT CODE: with none of the optional warnings on, the compiler's complaint has the text.
refused() {
    printf '#include "shop.h"\n%s\n' "$2" >slip.c
    if LC_ALL=C "$cc" -Werror -I"$prefix/include" -fsyntax-only slip.c 2>complaint; then
        fail "$cc accepts: $2"
    fi
    grep 'error' complaint | grep -qF -- "$1" || fail "$cc does not say \"$1\": $(<complaint)"
}
in_handler() { echo "void f(gesta_unit *unit, gesta_domain *domain, gesta_id id) { $1; }"; }
members() { for ((i = 0; i < $1; i++)); do printf ', (int, m%d)' "$i"; done; }

c++ "${strict[@]}" -std=c++11 -c make.cpp -o make_cpp.o
for cc in gcc clang; do
    command -v "$cc" >/dev/null || continue

    prints '{"sku":"tea"}' main.c make.c
    prints '{"sku":"tea"}' main.c make.c -O2 -fvisibility=hidden
    prints '{"sku":"tea"}' main.c make_cpp.o
    prints 'two files declare struct line differently' main.c other.c
    echo "GESTA_STRUCT(wide, \"Wide\"$(members 64));" | cat shop.h - >wide.c
    "$cc" "${strict[@]}" -fsyntax-only wide.c

    # The wrong struct.
    for read in CREATE LOAD GET; do
        refused 'incompatible' "$(in_handler "const struct line *l = GESTA_$read(unit, cart, id)")"
    done
    refused 'sku' 'GESTA_APPLY(cart, state, event, arena) { state->sku = ""; }'
    refused 'gesta_handle_cart_' \
        "GESTA_HANDLER(line, u, c) { return GESTA_OK; } $(in_handler 'GESTA_COMMAND(domain, cart)')"
    refused 'incompatible' "$(in_handler 'struct cart c, other;
        GESTA_APPEND(gesta_unit_arena(unit), c.lines, c.line_count, other)')"

    # A member that is left out, or cannot be stored.
    refused 'write each member as (type, name)' 'GESTA_STRUCT(a, "A", (int, x), int y);'
    refused 'write each member as (type, name)' 'GESTA_STRUCT(a, "A", (int, x), (int y));'
    refused 'a.y[8]: an array cannot be stored' 'GESTA_STRUCT(a, "A", (int, y[8]));'
    refused 'a.y: float cannot be stored' 'GESTA_STRUCT(a, "A", (int, x), (float, y));'
    refused 'a.y: const int * cannot be stored' 'GESTA_STRUCT(a, "A", (const int *, y));'
    refused 'at_most_64_members' "GESTA_STRUCT(a, \"A\"$(members 65));"
    prints 'the member after login is not in the table' unlisted.c

    # A value that outlives its block.
    refused 'incompatible' "$(in_handler 'gesta_value v; v = GESTA_EMIT(unit, NULL, line, "a")')"
done

cc=gcc
prints 'has outlived the block that made it' outlived.c -fsanitize=address -Wno-dangling-pointer

"${CC:-cc}" "${strict[@]}" -std=c11 "$source_dir/tests/package/released_login.c" -o login "${libs[@]}"
run_login shared ./login
