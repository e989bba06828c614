# Assembles <build>/python/modelc out of links, in the layout of the installed package: the sources,
# bin/modelc and lib/libmodelc.so.
set(package ${PROJECT_BINARY_DIR}/python/modelc)
file(REMOVE_RECURSE ${package})
file(MAKE_DIRECTORY ${package}/bin ${package}/lib)

file(GLOB sources CONFIGURE_DEPENDS python/modelc/*.py python/modelc/py.typed)
foreach(source IN LISTS sources)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

set(library ${CMAKE_SHARED_LIBRARY_PREFIX}modelc${CMAKE_SHARED_LIBRARY_SUFFIX})
file(CREATE_LINK ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${library} ${package}/lib/${library} SYMBOLIC)
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/modelc ${package}/bin/modelc SYMBOLIC)
