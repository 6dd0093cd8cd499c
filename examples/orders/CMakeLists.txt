# With the wallet's folder beside it, this also builds alone, against an installed Gesta.
cmake_minimum_required(VERSION 3.18)
project(orders C)

if(NOT TARGET gesta::gesta)
  find_package(gesta REQUIRED)
endif()
if(NOT TARGET wallet_domain)
  add_subdirectory(../wallet wallet EXCLUDE_FROM_ALL)
endif()

add_library(orders_domain STATIC order.c stock.c)
target_link_libraries(orders_domain PUBLIC wallet_domain)

add_executable(order_test order_test.c)
target_link_libraries(order_test PRIVATE orders_domain)
set_target_properties(order_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(orders main.c atomic.c counts.c demo.c shop.c worker.c)
target_compile_definitions(orders PRIVATE _GNU_SOURCE)
target_link_libraries(orders PRIVATE orders_domain)
