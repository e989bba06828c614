# Installs the licence texts of the conda packages whose code is in the programs. With libraries from
# elsewhere, whoever distributes the programs adds theirs.
set(packages llvmdev mlir spirv-tools onnx libprotobuf libabseil flatbuffers libzlib zstd libpng
             libjpeg-turbo libexif miniz nlohmann_json)
foreach(prefix IN LISTS CMAKE_PREFIX_PATH)
  foreach(package IN LISTS packages)
    # On Windows, conda's libraries lie one folder down.
    string(REGEX REPLACE "/Library$" "" environment ${prefix})
    file(GLOB record ${environment}/conda-meta/${package}-[0-9]*.json)
    if(NOT record)
      continue()
    endif()
    install(CODE "
      file(READ [[${record}]] text)
      string(JSON unpacked ERROR_VARIABLE ignored GET \"\${text}\" extracted_package_dir)
      if(IS_DIRECTORY \"\${unpacked}/info/licenses\")
        file(INSTALL \"\${unpacked}/info/licenses/\"
             DESTINATION \"\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_DATADIR}/modelc/licenses/${package}\")
      else()
        message(WARNING \"The licence text of ${package} is left out: conda's package cache has lost it\")
      endif()" COMPONENT compiler)
  endforeach()
endforeach()
