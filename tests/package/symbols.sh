#!/usr/bin/env bash
# Both forms of the library define what the headers declare, and nothing else.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

install_gesta
# Each declaration is marked with its visibility, and its name stands before the first ( or ;.
declared=$(cat "$prefix"/include/gesta/*.h | "${CC:-cc}" -E -P -I"$prefix/include" - | tr '\n;' ' \n' |
    sed -nE '/visibility/ { s/__attribute__\(\((visibility\("default"\)|warn_unused_result)\)\)//g
                            s/ *\(.*//; s/.*[ *]//; p }' | sort)
same "names without the prefix" "" "$(grep -v '^gesta_' <<<"$declared")"

defined() { nm --defined-only "$@" | awk 'NF == 3 { print $3 }' | sort; }
same "the shared library's symbols" "$declared" "$(defined --dynamic "$libdir/libgesta.so")"
same "the static library's symbols" "$declared" "$(defined --extern-only "$libdir/libgesta.a")"
