# Copy this folder to start a service: it also builds alone, against an installed Gesta.
cmake_minimum_required(VERSION 3.18)
project(wallet C)

if(NOT TARGET gesta::gesta)
  find_package(gesta REQUIRED)
endif()

add_library(wallet_domain STATIC account.c money.c)
target_include_directories(wallet_domain INTERFACE .)
target_link_libraries(wallet_domain PUBLIC gesta::gesta)

add_executable(wallet_test wallet_test.c)
target_link_libraries(wallet_test PRIVATE wallet_domain)
set_target_properties(wallet_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(WALLET_DEPS QUIET IMPORTED_TARGET libmicrohttpd>=0.9.75)
if(NOT WALLET_DEPS_FOUND)
  message(STATUS "Skipping the wallet example, which needs libmicrohttpd 0.9.75 or later")
  return()
endif()

add_executable(wallet main.c api.c request.c server.c statement.c)
target_compile_definitions(wallet PRIVATE _GNU_SOURCE)
target_link_libraries(wallet PRIVATE wallet_domain PkgConfig::WALLET_DEPS Threads::Threads)
