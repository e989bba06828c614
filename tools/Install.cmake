# Installs the programs, and the shared libraries that the system does not have: in lib/modelc, or
# on Windows beside them.
include(GNUInstallDirs)
include(Licenses.cmake)
file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/modelc)

# Windows and macOS bind each symbol to the library that it was linked from, so copies will do.
if(WIN32 OR APPLE)
  set_target_properties(modelc modelc-run PROPERTIES INSTALL_RPATH @loader_path/${to_libraries})
  list(TRANSFORM CMAKE_PREFIX_PATH APPEND /bin OUTPUT_VARIABLE folders)
  install(TARGETS modelc modelc-run RUNTIME_DEPENDENCY_SET libraries RUNTIME COMPONENT compiler)
  install(RUNTIME_DEPENDENCY_SET libraries DIRECTORIES ${folders}
          PRE_EXCLUDE_REGEXES "^(api|ext)-ms-" "^/usr/lib/" "^/System/"
          POST_EXCLUDE_REGEXES "[/\\\\][Ss]ystem32[/\\\\]"
          RUNTIME COMPONENT compiler
          LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/modelc COMPONENT compiler)
  return()
endif()

find_program(MODELC_PATCHELF patchelf)
install(TARGETS modelc modelc-run RUNTIME COMPONENT compiler)
string(CONFIGURE [[
  include("@CMAKE_CURRENT_LIST_DIR@/IsolateLibraries.cmake")
  set(folder "@CMAKE_INSTALL_BINDIR@")
  cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
  set(programs "$ENV{DESTDIR}${folder}/modelc" "$ENV{DESTDIR}${folder}/modelc-run")
  foreach(program IN LISTS programs)
    # Some compilers write their own folder into every program as a search path.
    file(RPATH_SET FILE "${program}" NEW_RPATH "$ORIGIN/@to_libraries@")
  endforeach()
  if(POLICY CMP0207)
    cmake_policy(SET CMP0207 NEW)
  endif()
  set(CMAKE_OBJDUMP "@CMAKE_OBJDUMP@")
  file(GET_RUNTIME_DEPENDENCIES RESOLVED_DEPENDENCIES_VAR libraries
       EXECUTABLES "$<TARGET_FILE:modelc>" "$<TARGET_FILE:modelc-run>"
       PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread)\\.so"
       POST_EXCLUDE_REGEXES "^/(usr/)?lib")
  modelc_bundle_libraries("${libraries}" "${programs}" "$ENV{DESTDIR}${folder}/@to_libraries@"
                          "@CMAKE_NM@" "@CMAKE_STRIP@" "@MODELC_PATCHELF@")
]] code @ONLY)
install(CODE "${code}" COMPONENT compiler)
