# Installs the programs, and in lib/modelc the shared libraries that the system does not have.
include(GNUInstallDirs)

install(TARGETS modelc modelc-run RUNTIME_DEPENDENCY_SET compiler-libraries
        RUNTIME COMPONENT compiler)
install(RUNTIME_DEPENDENCY_SET compiler-libraries
        PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread)\\.so"
        POST_EXCLUDE_REGEXES "^/(usr/)?lib"
        LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/modelc COMPONENT compiler)

# Some compilers write their own folder into every program as a search path, which this replaces.
file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/modelc)
foreach(program modelc modelc-run)
  install(CODE "
    file(RPATH_SET FILE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_BINDIR}/${program}\"
         NEW_RPATH \"\\\$ORIGIN/${to_libraries}\")"
    COMPONENT compiler)
endforeach()
