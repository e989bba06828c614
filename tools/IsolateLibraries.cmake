# Part of the install. A Vulkan driver is loaded into the same process as the bundled libraries, and
# needs its own libstdc++, zlib or SPIRV-Tools. The dynamic linker would hand it ours, by the name of
# the file, or failing that by the name of each symbol. So both kinds of name become modelc's own.
#
# `libraries` lists the files to bundle, and `programs` the installed programs.
function(modelc_bundle_libraries libraries programs folder nm strip patchelf)
  function(run)
    execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
    set(output "${output}" PARENT_SCOPE)
  endfunction()

  # An earlier release installed its libraries under their usual names.
  file(REMOVE_RECURSE ${folder})
  if(NOT libraries)
    return()
  elseif(NOT patchelf)
    message(FATAL_ERROR "Bundling the compiler's libraries needs patchelf 0.18 or newer")
  endif()
  file(MAKE_DIRECTORY ${folder})
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    string(REGEX REPLACE "^lib" "libmodelc-" own_name ${name})
    run(${strip} --strip-unneeded -o ${folder}/${own_name} ${library})
    list(APPEND copies ${folder}/${own_name})
    list(APPEND replacements --replace-needed ${name} ${own_name})
  endforeach()

  # Below each file's heading, a line is "NAME[@VERSION] KIND ...". Kind A is a version's own name.
  # A program may define variables of the C library, such as stdout, and those must stay shared.
  run(${nm} --dynamic --defined-only --portability ${copies} ${programs})
  string(REPLACE "\n" ";" renames "${output}")
  list(FILTER renames EXCLUDE REGEX "^$|:$| A |@GLIBC_")
  list(TRANSFORM renames REPLACE "^([^ @]+).*" "\\1 modelc_\\1\n")
  list(REMOVE_DUPLICATES renames)
  file(WRITE ${folder}/renames ${renames})

  foreach(file IN LISTS copies programs)
    run(${patchelf} --rename-dynamic-symbols ${folder}/renames ${file})
    run(${patchelf} ${replacements} ${file})
  endforeach()
  foreach(file IN LISTS copies)
    cmake_path(GET file FILENAME name)
    run(${patchelf} --set-soname ${name} ${file})
    run(${patchelf} --set-rpath $ORIGIN ${file})
  endforeach()
  file(REMOVE ${folder}/renames)
endfunction()
