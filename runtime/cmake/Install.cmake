# Installs the headers, both libraries, their source as one file, and the files for find_package
# and pkg-config. Nothing installed names the prefix, so the folder can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/modelc)
set_target_properties(modelc-runtime PROPERTIES EXPORT_NAME runtime)
set_target_properties(modelc-runtime-static PROPERTIES EXPORT_NAME runtime-static)
install(TARGETS modelc-runtime modelc-runtime-static EXPORT modelc COMPONENT runtime
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/modelc TYPE INCLUDE COMPONENT runtime)
install(EXPORT modelc NAMESPACE modelc:: FILE modelcTargets.cmake DESTINATION ${package_dir}
        COMPONENT runtime)
write_basic_package_version_file(modelcConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
file(RELATIVE_PATH to_programs ${CMAKE_INSTALL_FULL_LIBDIR}/cmake/modelc ${CMAKE_INSTALL_FULL_BINDIR})
configure_file(cmake/modelcConfig.cmake.in modelcConfig.cmake @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/modelcConfig.cmake cmake/AddBundle.cmake
              ${CMAKE_CURRENT_BINARY_DIR}/modelcConfigVersion.cmake
        DESTINATION ${package_dir} COMPONENT runtime)

# Written straight into the prefix, so that no ordinary build pays for it.
get_target_property(sources modelc-runtime-objects SOURCES)
install(CODE "
  set(folder \"${CMAKE_INSTALL_DATADIR}/modelc\")
  cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
  cmake_path(ABSOLUTE_PATH folder)
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES \"\${folder}/modelc.cpp\")
  execute_process(COMMAND \"${CMAKE_COMMAND}\" \"-DOUTPUT=\$ENV{DESTDIR}\${folder}/modelc.cpp\"
    -DVERSION=${PROJECT_VERSION}
    \"-DSOURCES=${sources}\"
    \"-DFOLDERS=src;schema;${CMAKE_CURRENT_BINARY_DIR}/schema;${MODELC_FLATBUFFERS_HEADERS}\"
    -P cmake/SingleFile.cmake
    WORKING_DIRECTORY \"${CMAKE_CURRENT_SOURCE_DIR}\" COMMAND_ERROR_IS_FATAL ANY)"
  COMPONENT runtime)

# Some compilers write their own folder into every library as a search path.
if(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
  install(CODE "
    set(folder \"${CMAKE_INSTALL_LIBDIR}\")
    cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
    file(RPATH_REMOVE FILE \"\$ENV{DESTDIR}\${folder}/$<TARGET_FILE_NAME:modelc-runtime>\")"
    COMPONENT runtime)
endif()

file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(TRANSFORM system_libraries PREPEND -l OUTPUT_VARIABLE system_flags)
list(JOIN system_flags " " system_flags)
configure_file(cmake/modelc.pc.in modelc.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/modelc.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
        COMPONENT runtime)
