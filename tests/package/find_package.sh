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

asking_for() {
    sed -i -E "s/\(gesta [0-9.]+/(gesta $1/" CMakeLists.txt
    cmake -B "for-$1" 2>&1
}
asking_for 0.1 || fail "a program that was written for the first release does not find it"
for version in 0.999 1.0; do
    [[ $(asking_for $version) == *"requested version \"$version\""* ]] ||
        fail "it passed for version $version"
done
