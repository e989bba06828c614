# Makes the shared library export the API and nothing else.

if(WIN32)
  # A list of names lets the static and the shared library be made of the same objects.
  file(GLOB headers include/modelc/*.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
  set(names "")
  foreach(header IN LISTS headers)
    file(READ ${header} text)
    string(REGEX MATCHALL "\nMODELC_API [^(]*" declarations "${text}")
    list(TRANSFORM declarations REPLACE ".*[ *\n](modelc_[a-z0-9_]+)$" "\\1\n")
    string(APPEND names ${declarations})
  endforeach()
  file(CONFIGURE OUTPUT modelc.def CONTENT "EXPORTS\n${names}")
  target_sources(modelc-runtime PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/modelc.def)
  if(MINGW)
    target_link_options(modelc-runtime PRIVATE -static LINKER:--gc-sections)
  else()
    # The import library would have the static library's name.
    set_target_properties(modelc-runtime-static PROPERTIES OUTPUT_NAME modelc-static)
  endif()
elseif(APPLE)
  target_link_options(modelc-runtime PRIVATE LINKER:-dead_strip LINKER:-exported_symbol,_modelc_*)
else()
  # It is loaded into processes that may hold an older C++ library, so it depends on none. Phones
  # and Arm servers may have pages of 16 kB.
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/src/api/Exports.map)
  target_link_options(modelc-runtime PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections
    LINKER:--version-script=${exports} LINKER:-z,max-page-size=16384)
  # The schema's tables have many equal functions. GNU ld cannot merge them.
  include(CheckLinkerFlag)
  check_linker_flag(CXX LINKER:--icf=safe MODELC_LINKER_MERGES_CODE)
  if(MODELC_LINKER_MERGES_CODE)
    target_link_options(modelc-runtime PRIVATE LINKER:--icf=safe LINKER:-O2)
  endif()
  set_target_properties(modelc-runtime PROPERTIES LINK_DEPENDS ${exports})
endif()
