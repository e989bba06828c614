# modelc_add_bundle(NAME MODEL file [OUTPUT file] [TARGETS name...] [OPTIONS flag...]
#                   [DEPENDS file...])
#
# Adds the target NAME, which compiles the model whenever it, the compiler or a file of DEPENDS has
# changed. OUTPUT is NAME.mcb in the build folder unless given, and NAME_BUNDLE is set to its path.
# Paths in OPTIONS count from the source folder.
function(modelc_add_bundle name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "MODEL;OUTPUT" "TARGETS;OPTIONS;DEPENDS")
  if(NOT arg_MODEL OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: modelc_add_bundle(NAME MODEL file [OUTPUT file] "
                        "[TARGETS name...] [OPTIONS flag...] [DEPENDS file...])")
  endif()
  if(NOT MODELC_PROGRAM)
    message(FATAL_ERROR "modelc_add_bundle needs the modelc program: put it on PATH, "
                        "or set MODELC_PROGRAM")
  endif()
  if(NOT arg_OUTPUT)
    set(arg_OUTPUT "${name}.mcb")
  endif()
  get_filename_component(model "${arg_MODEL}" ABSOLUTE)
  get_filename_component(bundle "${arg_OUTPUT}" ABSOLUTE BASE_DIR "${CMAKE_CURRENT_BINARY_DIR}")
  get_filename_component(folder "${bundle}" DIRECTORY)
  list(TRANSFORM arg_TARGETS PREPEND --target=)
  add_custom_command(
    OUTPUT "${bundle}"
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}"
    COMMAND "${MODELC_PROGRAM}" compile "${model}" -o "${bundle}" ${arg_TARGETS} ${arg_OPTIONS}
    DEPENDS "${model}" "${MODELC_PROGRAM}" ${arg_DEPENDS}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Compiling ${arg_MODEL}"
    VERBATIM)
  add_custom_target(${name} ALL DEPENDS "${bundle}")
  set(${name}_BUNDLE "${bundle}" PARENT_SCOPE)
endfunction()
