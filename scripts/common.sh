# shellcheck shell=bash
# What scripts/demo, scripts/test and .ci/run share. Sourcing it moves to the top of the checkout.

build_dir=$(realpath -m "${GESTA_BUILD_DIR:-$(dirname "${BASH_SOURCE[0]}")/../build}")
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

# All that must be installed: the job that needs it, its Debian package, and how to tell it is there.
requirements() {
    cat <<'TABLE'
build  gcc                has_program cc
build  libc6-dev          has_header stdio.h
build  make               has_program make
build  cmake              has_program cmake
build  pkgconf            has_program pkg-config
build  libpq-dev          has_library libpq
build  libsodium-dev      has_library libsodium
build  uuid-dev           has_library uuid
build  libjansson-dev     has_library jansson
build  libutf8proc-dev    has_library libutf8proc
build  postgresql         has_server
test   postgresql-client  has_program psql
test   pgbouncer          has_pooler
test   libcmocka-dev      has_library cmocka
test   libmicrohttpd-dev  has_library libmicrohttpd
test   g++                has_program c++
test   git                has_program git
test   locales            has_file /usr/share/i18n/locales/tr_TR
deb    dpkg-dev           has_program dpkg-shlibdeps
deb    file               has_program file
ci     clang              has_program clang
ci     libclang-rt-dev    has_sanitizers
ci     llvm               has_program llvm-symbolizer
ci     clang-format       has_program clang-format
ci     clang-tidy         has_program clang-tidy
ci     shellcheck         has_program shellcheck
TABLE
}

has_program() { command -v "$1"; }
has_library() { pkg-config --exists "$1"; }
has_header() { cc -E - <<<"#include <$1>"; }
has_file() { [[ -e $1 ]]; }
has_sanitizers() { compgen -G "$(clang -print-runtime-dir)/libclang_rt.tsan*"; }
has_pooler() { PATH=$PATH:/usr/sbin has_program pgbouncer; }
has_server() {
    has_program initdb || compgen -G '/usr/lib/postgresql/*/bin/initdb' ||
        compgen -G '/usr/pgsql-*/bin/initdb'
}

is_debian() { [[ -e /etc/debian_version ]]; }

die() {
    echo "$0: $*" >&2
    exit 1
}

# missing JOB...: prints the packages that these jobs lack, on one line.
missing() {
    local job package probe argument packages=()
    while read -r job package probe argument; do
        if [[ " $* " == *" $job "* ]] && ! "$probe" "$argument" </dev/null &>/dev/null; then
            packages+=("$package")
        fi
    done < <(requirements)
    echo "${packages[*]}"
}

# require JOB...: installs what these jobs lack or, where it cannot, names it and exits.
require() {
    local packages as_root=()
    read -ra packages < <(missing "$@")
    ((${#packages[@]})) || return 0
    is_debian || die "install your system's equivalents of these Debian packages: ${packages[*]}"
    if ((EUID != 0)); then
        has_program sudo >/dev/null || die "as root, run: apt-get install ${packages[*]}"
        as_root=(sudo)
    fi
    echo "Installing missing packages: ${packages[*]}"
    "${as_root[@]}" apt-get update -qq || true # one broken source need not stop the installation
    quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "${packages[@]}"
    read -ra packages < <(missing "$@")
    ((${#packages[@]} == 0)) || die "installed, but not usable: ${packages[*]}"
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        echo "$output" >&2
        die "failed: $*"
    }
}

configure() { quietly cmake -S . -B "$build_dir" "$@"; }

# build TARGET...
build() {
    echo "Building in $build_dir"
    quietly cmake --build "$build_dir" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "$@"
}

# with_server COMMAND...: runs it with GESTA_DSN naming a new server, whose data is then removed.
with_server() (
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    unset GESTA_SCHEMA
    "$build_dir/bin/gesta" dev --data "$scratch/data" -- "$@"
)
