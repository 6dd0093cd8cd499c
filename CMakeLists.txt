cmake_minimum_required(VERSION 3.25)

file(STRINGS include/gesta/base.h version REGEX "define GESTA_VERSION")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version}")
project(gesta VERSION ${version} LANGUAGES C
        DESCRIPTION "Event-sourced domains on PostgreSQL")

option(GESTA_PROGRAMS "Build the gesta command, the examples and the benchmark"
       ${PROJECT_IS_TOP_LEVEL})
option(GESTA_INSTALL "Add Gesta's files to cmake --install" ${PROJECT_IS_TOP_LEVEL})
option(GESTA_TESTS "Build the tests" OFF)
option(GESTA_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wvla -Wstrict-prototypes
                    -Wmissing-prototypes -Wformat=2 $<$<BOOL:${GESTA_WERROR}>:-Werror>)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(GESTA_DEPS REQUIRED IMPORTED_TARGET
                  libpq>=15 libsodium uuid jansson libutf8proc)

include(cmake/library.cmake)

foreach(folder cli examples bench)
  if(GESTA_PROGRAMS AND EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()
if(GESTA_INSTALL)
  include(cmake/install.cmake)
endif()
if(GESTA_INSTALL AND PROJECT_IS_TOP_LEVEL)
  include(cmake/deb.cmake)
endif()
if(GESTA_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
