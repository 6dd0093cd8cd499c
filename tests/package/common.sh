# shellcheck shell=bash
# Sourced by each test, whose argument is the build directory. Moves to an empty directory that is
# removed at the end, as is the database that run_login makes.
set -euo pipefail

source_dir=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
build_dir=$(realpath "$1")
scratch=$(mktemp -d)
database=
logins=0
unset GESTA_SCHEMA LD_LIBRARY_PATH

clean_up() {
    rm -rf "$scratch"
    [[ -z $database ]] || sql "DROP DATABASE $database WITH (FORCE)"
}
trap clean_up EXIT
cd "$scratch"

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

sql() { psql -X -q -d "$GESTA_DSN" -c "$1"; }

# same WHAT EXPECTED ACTUAL
same() {
    diff -u --label expected --label actual <(echo "$2") <(echo "$3") || fail "$1"
}

# extract NAME [FILE]: saves the code blocks of the documentation that follow <!-- file: NAME -->.
extract() {
    awk -v marker="<!-- file: $1 -->" '
        /^```/ { copying = (previous == marker); found += copying; previous = $0; next }
        copying { print }
        { previous = $0 }
        END { exit !found }' "$source_dir/README.md" "$source_dir"/docs/*.md >"${2:-$1}" ||
        fail "the documentation has no $1"
}

# Installs in one place and moves to another, since every way of linking must survive that.
install_gesta() {
    # Naming the component, the only one, spares the manifest of a real installation.
    cmake --install "$build_dir" --prefix "$scratch/first" --component Unspecified >/dev/null
    mv "$scratch/first" "$scratch/prefix"
    use_prefix "$scratch/prefix"
}

use_prefix() {
    prefix=$1
    libdir=$(dirname "$(find "$prefix" -name libgesta.a)")
    export PATH=$prefix/bin:$PATH CMAKE_PREFIX_PATH=$prefix PKG_CONFIG_PATH=$libdir/pkgconfig
}

# needed FILE: the shared libraries that it names.
needed() { objdump -p "$1" | awk '$1 == "NEEDED" { print $2 }'; }

# run_login shared|static PROGRAM: the README's example is linked so, and does its job in a new
# schema. The second process must see what the first one committed.
run_login() {
    local form=static
    [[ $(needed "$2") != *libgesta.so.* ]] || form=shared
    same "how $2 is linked" "$1" "$form"
    if [[ -z $database ]]; then
        sql "CREATE DATABASE gesta_package_$$ TEMPLATE template0"
        database=gesta_package_$$
    fi
    local run=(env GESTA_DSN="$GESTA_DSN dbname=$database" GESTA_SCHEMA="login_$((++logins))" "$2")
    same "the first run of $2" $'ada: created\nexit 0' "$("${run[@]}" ada; echo "exit $?")"
    same "the second run of $2" $'bob: created\nADA: LoginNotUnique\nexit 1' \
        "$("${run[@]}" bob ADA; echo "exit $?")"
}

# login_project NAME: writes the documented project, and adds a program on the static library.
login_project() {
    extract login.c
    extract "$1" CMakeLists.txt
    cat >>CMakeLists.txt <<'CMAKE'
add_executable(login-static login.c)
target_link_libraries(login-static PRIVATE gesta::static)
CMAKE
}
