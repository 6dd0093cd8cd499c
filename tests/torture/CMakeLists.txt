# The client has only the public library, and the checker only libpq.
pkg_check_modules(LIBPQ REQUIRED IMPORTED_TARGET libpq)

add_library(gesta_torture_history OBJECT history.c)
target_include_directories(gesta_torture_history PUBLIC ${PROJECT_SOURCE_DIR})

add_executable(torture-client client.c callers.c cards.c domain.c draw.c)
target_link_libraries(torture-client gesta_torture_history gesta::gesta Threads::Threads)

file(GLOB checker CONFIGURE_DEPENDS check/*.c)
add_executable(torture-check ${checker})
target_link_libraries(torture-check gesta_torture_history PkgConfig::LIBPQ)

add_library(gesta_torture_rig OBJECT rig.c faults.c storm.c)
target_link_libraries(gesta_torture_rig PUBLIC gesta_test_support)

foreach(name promises sabotage)
  add_executable(torture-${name} ${name}.c)
  target_link_libraries(torture-${name} gesta_torture_rig gesta_torture_history)
  add_dependencies(torture-${name} torture-client torture-check)
  set_target_properties(torture-${name} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME torture-${name} COMMAND torture-${name})
  set_tests_properties(torture-${name} PROPERTIES TIMEOUT 300 PROCESSORS 2)
endforeach()
