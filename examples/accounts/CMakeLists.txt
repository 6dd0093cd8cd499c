# Copy this folder to start an application: it also builds alone, against an installed Gesta.
cmake_minimum_required(VERSION 3.18)
project(accounts C)

if(NOT TARGET gesta::gesta)
  find_package(gesta REQUIRED)
endif()

add_library(accounts_domain OBJECT account.c eventual.c)
target_link_libraries(accounts_domain PUBLIC gesta::gesta)

add_executable(accounts main.c actions.c batch.c lines.c output.c work.c)
target_link_libraries(accounts PRIVATE accounts_domain)

add_executable(account_test account_test.c)
target_link_libraries(account_test PRIVATE accounts_domain)
set_target_properties(account_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
