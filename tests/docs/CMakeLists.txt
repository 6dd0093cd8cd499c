# The blocks of these pages that follow "<!-- recipe: NAME -->" are written to NAME.inc, which NAME.c
# includes to make the test docs-NAME.
add_library(gesta_test_recipes OBJECT race.c)
target_link_libraries(gesta_test_recipes PUBLIC gesta_test_support)
target_include_directories(gesta_test_recipes PUBLIC ${CMAKE_CURRENT_BINARY_DIR})

function(test_page page)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
  file(READ ${page} text)

  string(REGEX MATCHALL "```c\n" blocks "${text}")
  string(REGEX MATCHALL "<!-- recipe: [a-z]+ -->\n```c\n" openings "${text}")
  list(LENGTH blocks block_count)
  list(LENGTH openings recipe_count)
  if(NOT block_count EQUAL recipe_count)
    message(FATAL_ERROR "${page} has a C block without a line \"<!-- recipe: NAME -->\" before it")
  endif()

  list(REMOVE_DUPLICATES openings)
  foreach(opening IN LISTS openings)
    string(REGEX REPLACE ".*recipe: ([a-z]+).*" "\\1" name "${opening}")

    # From the last block of this name to the first.
    set(code "")
    set(before "${text}")
    while(before MATCHES "(.*)${opening}([^`]*)```")
      set(before "${CMAKE_MATCH_1}")
      set(block "${CMAKE_MATCH_2}")
      string(REGEX REPLACE "[^\n]+" "" newlines "${before}${opening}\n")
      string(LENGTH "${newlines}" line)
      string(PREPEND code "#line ${line} \"${page}\"\n${block}")
    endwhile()
    file(CONFIGURE OUTPUT ${name}.inc CONTENT "@code@" @ONLY)

    add_executable(docs-${name} ${name}.c)
    target_link_libraries(docs-${name} gesta_test_recipes)
    set_target_properties(docs-${name} PROPERTIES
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_server_test(docs-${name} $<TARGET_FILE:docs-${name}>)
  endforeach()
endfunction()

foreach(page recipes subscriptions sagas changing-events scaling operations transactions across-stores
        testing)
  test_page(${PROJECT_SOURCE_DIR}/docs/${page}.md)
endforeach()

# These build on the wallet example's domain.
add_library(gesta_test_wallet OBJECT ${PROJECT_SOURCE_DIR}/examples/wallet/account.c)
target_include_directories(gesta_test_wallet INTERFACE ${PROJECT_SOURCE_DIR}/examples/wallet)
target_link_libraries(gesta_test_wallet PRIVATE gesta_test_support)
foreach(name balances later escrow)
  target_link_libraries(docs-${name} gesta_test_wallet)
endforeach()
