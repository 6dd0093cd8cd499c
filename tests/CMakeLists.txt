if(NOT GESTA_PROGRAMS)
  message(FATAL_ERROR "the tests run the gesta command, so GESTA_TESTS needs GESTA_PROGRAMS")
endif()
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# add_server_test(NAME COMMAND... [CONFIGURATIONS ...]): a test that needs a PostgreSQL server.
function(add_server_test name)
  add_test(NAME ${name}
           COMMAND bash ${PROJECT_SOURCE_DIR}/tests/with_server.sh $<TARGET_FILE:gesta_cli> ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endfunction()

# Each tests/A/B/NAME.c is the program and the test A-B-NAME. They link the library's objects,
# so they can call its private functions, and take what they use from support/.
file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(gesta_test_support STATIC ${support} $<TARGET_OBJECTS:gesta_objects>)
target_include_directories(gesta_test_support
                           PUBLIC $<TARGET_PROPERTY:gesta_objects,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(gesta_test_support
                      PUBLIC PkgConfig::CMOCKA PkgConfig::GESTA_DEPS Threads::Threads m)
target_link_options(gesta_test_support PUBLIC -fno-lto) # or each test optimises the library anew
target_compile_definitions(gesta_test_support PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                           PROGRAM_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

file(GLOB_RECURSE programs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
     domain/*.c lib/*.c handlers/*.c memory/*.c cli/*.c examples/*.c)
if(NOT TARGET wallet)
  list(FILTER programs EXCLUDE REGEX "^examples/wallet")
endif()
foreach(source IN LISTS programs)
  string(REGEX REPLACE "\\.c$" "" name ${source})
  string(REPLACE "/" "-" name ${name})
  add_executable(${name} ${source})
  target_link_libraries(${name} gesta_test_support)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  if(name MATCHES "^(domain-|lib-ops-batcher$)" AND NOT name MATCHES "^domain-erasure-")
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT 300)
  else()
    add_server_test(${name} $<TARGET_FILE:${name}>)
  endif()

  # `ctest -C Pooled` runs these through PgBouncer too. The others are about sessions or servers of
  # their own, or have no store.
  if(name MATCHES "^(handlers|lib|domain-erasure)-" AND NOT name MATCHES
     "-(admin|backlog|batcher|citus|disk|failover|grants|growth|neighbours|pooler|rebuild|restore|scenario|schema|standby)$")
    add_server_test(pooled-${name} $<TARGET_FILE:${name}> CONFIGURATIONS Pooled)
    set_tests_properties(pooled-${name} PROPERTIES ENVIRONMENT GESTA_TEST_POOLER=1)
  endif()
endforeach()

set_tests_properties(lib-ops-citus PROPERTIES SKIP_RETURN_CODE 77)

add_test(NAME lib-constants
         COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/lib/constants.sh ${CMAKE_C_COMPILER} -D_GNU_SOURCE
                 "-I$<JOIN:$<TARGET_PROPERTY:gesta_test_support,INCLUDE_DIRECTORIES>,;-I>"
         COMMAND_EXPAND_LISTS)

target_link_options(lib-ops-batcher PRIVATE LINKER:--wrap=pipeline_run)
target_link_options(handlers-store-skew PRIVATE LINKER:--wrap=clock_gettime)

# See support/allocation_faults.h.
set(allocators malloc calloc realloc strdup strndup vasprintf pthread_create arena_over
               arena_take arena_copy arena_text arena_extend gesta_arena_alloc)
list(TRANSFORM allocators PREPEND LINKER:--wrap=)
target_link_options(memory-calls PRIVATE ${allocators})
target_link_options(memory-background PRIVATE ${allocators})

target_sources(examples-batch_races PRIVATE ../examples/accounts/account.c)
add_test(NAME examples-account_test COMMAND account_test)
add_test(NAME examples-wallet_test COMMAND wallet_test)
add_test(NAME examples-order_test COMMAND order_test)

add_subdirectory(docs)
add_subdirectory(torture)
add_subdirectory(upgrade)

if(CMAKE_C_COMPILER_ID STREQUAL "Clang")
  add_subdirectory(fuzz)
endif()
if(GESTA_INSTALL)
  add_subdirectory(package)
endif()
