#!/usr/bin/env bash
# The documented programs compile cleanly and print what is shown, and the links lead somewhere.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

install_gesta
export LD_LIBRARY_PATH=$libdir
export HOME=$scratch XDG_DATA_HOME=$scratch/data # keeps `gesta dev` away from the user's own data

for program in login rooms; do
    mkdir "$scratch/$program"
    cd "$scratch/$program"
    extract "$program.c"
    "${CC:-cc}" -std=c11 -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror \
        -I"$prefix/include" -fsyntax-only "$program.c"
    extract "$program.console" console
    same "the output of $program" "$(grep -v '^\$ ' console)" "$(sed -n 's/^\$ //p' console | bash)"
done

cd "$source_dir"
same "C blocks that are not compiled" "" "$(awk '
    $0 == "```c" && previous !~ /^<!-- file: (login|rooms)\.c -->$/ { print FILENAME ":" FNR }
    { previous = $0 }' README.md docs/getting-started.md)"

broken=$(grep -oHE '\]\([^)#:]+[)#]' ./*.md docs/*.md | while IFS=: read -r page link; do
    [[ -e $(dirname "$page")/${link:2:-1} ]] || echo "$page: ${link:2:-1}"
done)
same "broken links" "" "$broken"
