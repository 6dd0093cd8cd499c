pkg_check_modules(CLI_DEPS REQUIRED IMPORTED_TARGET jansson)

file(GLOB sources CONFIGURE_DEPENDS *.c dev/*.c lease/*.c)
add_executable(gesta_cli ${sources})
set_target_properties(gesta_cli PROPERTIES OUTPUT_NAME gesta)
target_include_directories(gesta_cli PRIVATE .)
target_link_libraries(gesta_cli PRIVATE gesta::gesta PkgConfig::CLI_DEPS Threads::Threads)

# The command prints its own manual page and completion, for cmake/install.cmake.
if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(TARGET gesta_cli POST_BUILD COMMAND gesta_cli manual > manual
                     COMMAND gesta_cli completion > completion BYPRODUCTS manual completion)
endif()
