#!/usr/bin/env bash
# An installation is complete, and its gesta command runs on the library beside it.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

install_gesta
diff -r "$source_dir/include" "$prefix/include"
diff -r "$source_dir/sql" "$prefix/share/gesta/sql"
diff -r "$source_dir/docs" "$prefix/share/doc/gesta/docs"
diff "$source_dir/LICENSE" "$prefix/share/doc/gesta/LICENSE"

diff <(gesta manual) "$prefix/share/man/man1/gesta.1"
diff <(gesta completion) "$prefix/share/bash-completion/completions/gesta"

version=$(pkg-config --modversion gesta)
[[ $(gesta --version) == *"$version"* ]] || fail "gesta --version does not say $version"
soname=$(objdump -p "$libdir/libgesta.so" | awk '$1 == "SONAME" { print $2 }')
same "the soname" "libgesta.so.${version%.*}" "$soname"
loaded=$(ldd "$prefix/bin/gesta" | awk -v soname="$soname" '$1 == soname { print $3 }')
[[ $loaded -ef $libdir/$soname ]] || fail "gesta loads \"$loaded\""
