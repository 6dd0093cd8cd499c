# What cmake --install lays down. Installed files find each other by relative paths, so the prefix
# can be chosen at install time and moved afterwards.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS gesta gesta_static EXPORT gesta INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/gesta TYPE INCLUDE)
install(DIRECTORY sql DESTINATION ${CMAKE_INSTALL_DATADIR}/gesta)

# The pages link to the headers and the examples, so those are laid out beside them as they are here.
install(DIRECTORY docs examples include DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/gesta)
install(FILES README.md CHANGELOG.md CONTRIBUTING.md LICENSE
        DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/gesta)

if(TARGET gesta_cli)
  file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(gesta_cli PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib})
  install(TARGETS gesta_cli)
  if(NOT CMAKE_CROSSCOMPILING)
    install(FILES ${PROJECT_BINARY_DIR}/cli/manual DESTINATION ${CMAKE_INSTALL_MANDIR}/man1
            RENAME gesta.1)
    install(FILES ${PROJECT_BINARY_DIR}/cli/completion
            DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME gesta)
  endif()
endif()

# find_package(gesta)
set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/gesta)
install(EXPORT gesta NAMESPACE gesta:: FILE gestaConfig.cmake DESTINATION ${config_dir})
write_basic_package_version_file(gestaConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/gestaConfigVersion.cmake DESTINATION ${config_dir})

# pkg-config gesta. Its dependencies are Libs.private: Requires.private would make users of the
# shared library install their headers, and Debian's libpq.pc names archives that libpq-dev lacks.
file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN dependency_flags " " private_libs)
configure_file(${CMAKE_CURRENT_LIST_DIR}/gesta.pc.in gesta.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/gesta.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
