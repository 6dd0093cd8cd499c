#!/usr/bin/env bash
# find_package(gesta) gives a shared and a static target, for a compatible version only.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

install_gesta
login_project find_package.cmake
cmake -B build
cmake --build build
run_login shared build/login
run_login static build/login-static

sed -i -E 's/\(gesta [0-9.]+/(gesta 0.0/' CMakeLists.txt
[[ $(cmake -B older 2>&1) == *'requested version "0.0"'* ]] || fail "it passed for version 0.0"
