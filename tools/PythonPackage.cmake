# Assembles <build>/python/modelc out of links, in the layout of the installed package: the sources,
# bin/modelc and lib/libmodelc.so.
set(package ${PROJECT_BINARY_DIR}/python/modelc)
file(REMOVE_RECURSE ${package})
file(MAKE_DIRECTORY ${package}/bin ${package}/lib)

set(folder ${CMAKE_CURRENT_SOURCE_DIR}/python/modelc)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*.py ${folder}/py.typed)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH subpackage)
  file(MAKE_DIRECTORY ${package}/${subpackage})
  file(CREATE_LINK ${folder}/${source} ${package}/${source} SYMBOLIC)
endforeach()

set(library ${CMAKE_SHARED_LIBRARY_PREFIX}modelc${CMAKE_SHARED_LIBRARY_SUFFIX})
file(CREATE_LINK ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${library} ${package}/lib/${library} SYMBOLIC)
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/modelc ${package}/bin/modelc SYMBOLIC)
