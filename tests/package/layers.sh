#!/usr/bin/env bash
# Includes point one way: handlers -> lib -> domain -> public headers <- cli, examples.
# Within the library, folders follow the order of the architecture page.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

cd "$source_dir"

# forbid PATTERN FOLDER...: no file in these folders includes a path that starts so.
forbid() {
    local status=0
    grep -rnE "^\s*#\s*include\s*[\"<]($1)" "${@:2}" || status=$?
    ((status == 1)) || fail "${*:2} may not include $1"
}

forbid '\.\./' include domain lib handlers cli examples
forbid '(tests|bench)/' include domain lib handlers cli examples
forbid 'cli/' include domain lib handlers examples
forbid 'examples/' include domain lib handlers cli
forbid 'handlers/' include domain lib cli examples
forbid 'lib/' include domain cli examples
forbid 'domain/' include cli examples
forbid '(postgresql/)?(libpq|postgres)' include domain handlers cli examples
forbid 'jansson|sodium|utf8proc|uuid' include

# Only lib/ knows SQL.
forbid 'lib/pg/(wire|pipeline|function_call|sql_array|id_array)' handlers
if grep -rnE '\bPGresult\b|\bcolumn_[a-z0-9]+\(|\bCALL\(|"(SELECT|INSERT|UPDATE|DELETE) ' domain handlers; then
    fail "only lib/ may speak SQL; add a typed call to lib/db/"
fi

# shellcheck disable=SC2016 # the backticks are Markdown's
folders=$(sed -nE 's#^\| `((domain|lib|handlers)(/[a-z]+)?)/` \|.*#\1#p' docs/architecture.md)
same "the folders in docs/architecture.md" \
    "$(find domain lib handlers -name '*.[ch]' -printf '%h\n' | sort -u)" "$(sort <<<"$folders")"

# Each line is a module and one that it includes. A .c file and its header are one module.
includes=$(grep -rE '^#include "(domain|lib|handlers)/' domain lib handlers |
    sed -E 's/\.[ch]:#include "(.*)\.h".*/ \1/')

upward=$(awk '
    function folder(path) { sub("/[^/]*$", "", path); return path }
    NF == 1 { place[$1] = NR }
    NF == 2 && place[folder($2)] > place[folder($1)]' <<<"$folders"$'\n'"$includes")
same "includes against the order of docs/architecture.md" "" "$upward"

tsort <<<"$includes" >/dev/null || fail "those modules include each other in a cycle"

for tests in tests/{domain,lib,handlers}/*/; do
    [[ -d ${tests#tests/} ]] || fail "$tests mirrors no folder"
done
