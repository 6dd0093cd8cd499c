# libFuzzer targets, which take Clang. With ASan they are built with the rest, and each runs briefly
# as a test. To search for longer:
#
#     build/asan/bin/fuzz-json -dict=tests/fuzz/words.dict -max_total_time=600
file(GLOB_RECURSE domain CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/domain/*.c)
set(others lib/engine/batch.c lib/engine/job.c lib/ops/read.c lib/ops/verdict.c lib/os/backoff.c
           lib/pg/wire.c)
list(TRANSFORM others PREPEND ${PROJECT_SOURCE_DIR}/)
add_library(gesta_fuzzed STATIC EXCLUDE_FROM_ALL ${domain} ${others})
target_compile_options(gesta_fuzzed PUBLIC -fsanitize=fuzzer-no-link)
target_include_directories(gesta_fuzzed
                           PUBLIC $<TARGET_PROPERTY:gesta_objects,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(gesta_fuzzed PUBLIC PkgConfig::CMOCKA PkgConfig::GESTA_DEPS m
                                          -fsanitize=fuzzer)

foreach(name fold import json results seal trace)
  add_executable(fuzz-${name} ${name}.c)
  target_link_libraries(fuzz-${name} gesta_fuzzed)
  if(CMAKE_C_FLAGS MATCHES "-fsanitize=address")
    add_test(NAME fuzz-${name} COMMAND fuzz-${name} -seed=1 -max_total_time=1 -len_control=10
                                       -max_len=2048 -timeout=60
                                       -dict=${CMAKE_CURRENT_SOURCE_DIR}/words.dict)
  else()
    set_target_properties(fuzz-${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endforeach()
