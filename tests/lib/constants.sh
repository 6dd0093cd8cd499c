#!/bin/bash
# C and SQL agree on the numbers that they share. Usage: constants.sh CC [COMPILER-OPTION...]
#
# - SQL writes such a number with its C name behind it: `4 /* FOUND_BUSY */`. The compiler checks
#   each against the enumerator or macro of that name.
# - An enum whose comment is `The parameters of sql/FILE, by name.` (or `The columns of`) must list
#   the function's own names in their order, in capitals. Parameters have the prefix ARG_.
set -euo pipefail
cd "$(dirname "$0")/../.."
failures=0
fail() {
    echo "$1" >&2
    failures=$((failures + 1))
}

declare -A assertions # by the C file that defines the names
numbers=0
while IFS=': ' read -r file line number _ name _; do
    mapfile -t homes < <(grep -rlE --include='*.[ch]' \
        "^(#define $name |    $name( = .*|,?( +/\*.*)?)$)" include domain lib handlers)
    if ((${#homes[@]} != 1)); then
        fail "$file:$line: C must define $name once, and does so in ${#homes[@]} files"
        continue
    fi
    assertions[${homes[0]}]+="_Static_assert($name == $number, \"$file:$line\");"$'\n'
    numbers=$((numbers + 1))
done < <(grep -rnoE --include='*.sql' '[0-9]+ /\* [A-Z][A-Z0-9_]* \*/' sql)

for home in "${!assertions[@]}"; do
    printf '#include "%s"\n%s' "$home" "${assertions[$home]}" | "$@" -fsyntax-only -x c - ||
        fail "SQL differs from $home"
done

# The first word of each item of the list that follows this pattern in a function's head.
sql_names() {
    sed 's/--.*//' "$1" | tr '\n' ' ' | grep -oE "$2\([^)]*" | sed -n '1s/^[^(]*(//p' |
        tr , '\n' | awk '{ gsub(/"/, "", $1); print toupper($1) }'
}

# The enumerators that follow this line of a file.
c_names() {
    sed -nE "$2,/^};/s/^    (ARG_)?([A-Z][A-Z0-9_]*).*/\2/p" "$1" | grep -vx ARGUMENTS
}

lists=0
while IFS=': ' read -r file line _ what _ function _; do
    pattern='RETURNS TABLE '
    [[ $what == columns ]] || pattern='FUNCTION [a-z_]+'
    diff <(c_names "$file" "$line") <(sql_names "${function%,}" "$pattern") >&2 ||
        fail "$file:$line: the $what differ from those of ${function%,}"
    lists=$((lists + 1))
done < <(grep -rnoE --include='*.[ch]' 'The (parameters|columns) of sql/[a-z_/]+\.sql, by name' \
    lib handlers)

echo "checked $numbers numbers and $lists lists"
((failures == 0 && numbers > 0 && lists > 0))
