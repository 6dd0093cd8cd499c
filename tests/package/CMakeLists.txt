# Each script here is the test package-NAME. They use Gesta as a project outside the checkout would.
file(GLOB scripts RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.sh)
list(REMOVE_ITEM scripts common.sh)
foreach(script IN LISTS scripts)
  string(REGEX REPLACE "(.*)\\.sh" "package-\\1" name ${script})
  add_server_test(${name} bash ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${PROJECT_BINARY_DIR})
  set_tests_properties(${name} PROPERTIES LABELS package SKIP_RETURN_CODE 77
                       ENVIRONMENT "CC=${CMAKE_C_COMPILER}")
endforeach()
