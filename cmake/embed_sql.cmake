# Writes generated/install.sql.inc: the files that sql/install.sql includes, in its order, as the
# bytes of a C array.
set(script ${PROJECT_SOURCE_DIR}/sql/install.sql)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
file(STRINGS ${script} includes REGEX "^\\\\ir ")
set(bytes "")
foreach(line IN LISTS includes)
  string(REPLACE "\\ir " "${PROJECT_SOURCE_DIR}/sql/" path "${line}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} hex HEX)
  string(REGEX REPLACE "(..)" "0x\\1," hex "0a${hex}")
  string(APPEND bytes "${hex}\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/install.sql.inc CONTENT "${bytes}")
