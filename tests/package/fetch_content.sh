#!/usr/bin/env bash
# FetchContent from a git URL builds the library alone, and keeps its settings to itself.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

# A repository of the files as they are now, committed or not.
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
git init -q --bare --initial-branch=main gesta.git
snapshot=(git -C "$source_dir" --git-dir="$scratch/gesta.git" --work-tree=.)
"${snapshot[@]}" add --all
"${snapshot[@]}" -c user.name=test -c user.email=test@example.org commit -qm Snapshot

login_project fetch_content.cmake
env -u CFLAGS -u CMAKE_BUILD_TYPE cmake -B build -DGESTA_URL="file://$scratch/gesta.git"
cmake --build build --parallel 2 --verbose >build.log || fail "$(tail -n 30 build.log)"
run_login shared build/login
run_login static build/login-static

flags=$(grep -E -- " -c $scratch/login\.c" build.log | tr ' ' '\n' | grep -E '^-([DIOWf]|std)')
same "the flags for login.c" "-I$scratch/build/_deps/gesta-src/include" "$(sort -u <<<"$flags")"
same "programs of Gesta's" "" "$(find build/_deps/gesta-build -type f -executable ! -name 'lib*')"
[[ ! -e build/compile_commands.json ]] || fail "it turned on compile_commands.json"
cmake --install build --prefix installed
[[ ! -e installed ]] || fail "it added to the project's installation"
