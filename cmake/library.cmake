# The library, compiled once for the shared and the static form.
file(GLOB sources CONFIGURE_DEPENDS domain/*.c lib/*.c handlers/*.c)
include(${CMAKE_CURRENT_LIST_DIR}/embed_sql.cmake)

add_library(gesta_objects OBJECT ${sources})
set_target_properties(gesta_objects PROPERTIES C_VISIBILITY_PRESET hidden
                      POSITION_INDEPENDENT_CODE ON)
target_compile_options(gesta_objects PRIVATE -fno-semantic-interposition)
target_include_directories(gesta_objects PUBLIC include . ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(gesta_objects PUBLIC PkgConfig::GESTA_DEPS Threads::Threads)

add_library(gesta SHARED $<TARGET_OBJECTS:gesta_objects>)
target_include_directories(gesta PUBLIC include)
target_link_libraries(gesta PRIVATE PkgConfig::GESTA_DEPS Threads::Threads)
add_library(gesta::gesta ALIAS gesta)
