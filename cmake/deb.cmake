# `cpack` in the build directory makes one Debian package of all that cmake --install lays down.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Gesta authors")
set(CPACK_PACKAGE_DESCRIPTION
    "A C library that commits a command's events and its unique keys in one
transaction. This package holds the shared and static library, the headers,
the SQL schema and the gesta command.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
# dpkg-shlibdeps asks only for the oldest libpq that has the symbols used.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libpq5 (>= 15)")
# The server is for `gesta dev`; the others are for linking the static library.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
    "postgresql (>= 15), libpq-dev, libsodium-dev, uuid-dev, libjansson-dev, libutf8proc-dev")
# By component, or packaging overwrites the install_manifest.txt that `sudo cmake --install` left.
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_ALL Unspecified)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/gesta RENAME copyright)
include(CPack)
