#!/usr/bin/env bash
# The documented programs compile cleanly and print what is shown, and the links of the installed
# pages lead to a file, and to a heading if they name one.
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

# anchors PAGE: what a link to each of its headings ends in.
anchors() {
    awk '/^```/ { in_code = !in_code } !in_code && sub(/^#+ /, "")' "$1" |
        tr '[:upper:] ' '[:lower:]-' | tr -cd 'a-z0-9_\n-'
}

# dead_links: those of every page under the current folder.
dead_links() {
    local page link file
    grep -roE --include='*.md' '\]\([^):]+\)' . | while IFS=: read -r page link; do
        link=${link:2:-1}
        file=$(dirname "$page")/${link%%#*}
        [[ $link != \#* ]] || file=$page
        if [[ ! -e $file ]]; then
            echo "$page: $link"
        elif [[ $link == *#* ]] && ! grep -qxF -- "${link#*#}" <<<"$(anchors "$file")"; then
            echo "$page: $link"
        fi
    done
}

cd "$prefix/share/doc/gesta"
same "dead links" "" "$(dead_links)"

printf '# A page\n[a](#a-page) [b](#no-heading) [c](no-file.h)\n' >dead.md
same "what is found of links that are dead" $'./dead.md: #no-heading\n./dead.md: no-file.h' "$(dead_links)"
