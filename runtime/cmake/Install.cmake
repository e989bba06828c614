# Installs the headers, both libraries, and the files for find_package and pkg-config. Nothing
# installed names the prefix, so the folder can be moved.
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
