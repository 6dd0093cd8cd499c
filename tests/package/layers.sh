#!/usr/bin/env bash
# Includes point one way: handlers -> lib -> domain -> public headers <- cli, examples.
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
