# The library, compiled once for the shared and the static form.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS domain/*.c lib/*.c handlers/*.c)
include(${CMAKE_CURRENT_LIST_DIR}/embed_sql.cmake)

add_library(gesta_objects OBJECT ${sources})
set_target_properties(gesta_objects PROPERTIES C_VISIBILITY_PRESET hidden
                      POSITION_INDEPENDENT_CODE ON INTERPROCEDURAL_OPTIMIZATION OFF)
target_compile_options(gesta_objects PRIVATE -fno-semantic-interposition)
target_include_directories(gesta_objects PUBLIC include . ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(gesta_objects PUBLIC PkgConfig::GESTA_DEPS Threads::Threads)

# Visibility means nothing to an archive, whose private names would clash with a program's own. So
# the objects are merged into one, in which the hidden symbols become local. GCC also optimises
# across files in that step; its objects stay fat so that the tests can link them as they are.
separate_arguments(merge_flags UNIX_COMMAND "${CMAKE_C_FLAGS}")
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
  target_compile_options(gesta_objects PRIVATE
                         "$<IF:$<CONFIG:Debug>,-fno-lto,-flto;-ffat-lto-objects>")
  list(APPEND merge_flags -flto-partition=one -flinker-output=nolto-rel)
else()
  target_compile_options(gesta_objects PRIVATE -fno-lto)
  list(APPEND merge_flags -fno-lto -fno-sanitize=all) # or Clang merges a sanitizer's runtime too
endif()
set(merged ${PROJECT_BINARY_DIR}/gesta$<CONFIG>.o)
add_custom_command(
  OUTPUT ${merged}
  COMMAND ${CMAKE_C_COMPILER} ${merge_flags} -r -nostdlib -o ${merged}.all
          $<TARGET_OBJECTS:gesta_objects>
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${merged}.all ${merged}
  DEPENDS gesta_objects $<TARGET_OBJECTS:gesta_objects>
  COMMENT "Merging the library's objects"
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(gesta_merged DEPENDS ${merged})

add_library(gesta SHARED ${merged})
add_library(gesta_static STATIC ${merged})
foreach(form gesta gesta_static)
  add_dependencies(${form} gesta_merged) # or a parallel build merges twice at once
  target_include_directories(${form} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  set_target_properties(${form} PROPERTIES OUTPUT_NAME gesta LINKER_LANGUAGE C
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
                        ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endforeach()

# Plain flags rather than targets, so that an installed copy needs nothing found for it.
set(dependency_flags ${GESTA_DEPS_LDFLAGS} -lm -pthread)
target_link_libraries(gesta PRIVATE ${dependency_flags})
target_link_options(gesta PRIVATE LINKER:-z,nodelete) # a thread of lib/pg/resolver.c may outlive a store
target_link_libraries(gesta_static INTERFACE ${dependency_flags})

# Before 1.0 each minor version may change the ABI.
set_target_properties(gesta PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
set_target_properties(gesta_static PROPERTIES EXPORT_NAME static)
add_library(gesta::gesta ALIAS gesta)
add_library(gesta::static ALIAS gesta_static)
