#!/usr/bin/env bash
# Each installed header compiles alone and twice over, as C and as C++, and C++ can call the library.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

install_gesta
strict=(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror -I"$prefix/include")
for header in "$prefix"/include/gesta/*.h; do
    printf '#include <gesta/%s>\n' "${header##*/}"{,} >alone.c
    "${CC:-cc}" "${strict[@]}" -fsyntax-only -std=c11 alone.c
    c++ "${strict[@]}" -fsyntax-only -std=c++11 -x c++ alone.c
done

cat >caller.cpp <<'CPP'
#include <gesta/gesta.h>

int main()
{
    puts(gesta_already_exists.name);
    return gesta_id_is_nil(gesta_id_new());
}
CPP
c++ "${strict[@]}" caller.cpp -o caller -L"$libdir" -lgesta -Wl,-rpath,"$libdir"
same "a C++ program's output" $'AlreadyExists\nexit 0' "$(./caller; echo "exit $?")"
