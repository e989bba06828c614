# Generates NAME/NAME<Part>.{h,cpp}.inc from NAME/NAME.td, for each "Part:generator".
function(modelc_tablegen name)
  string(TOLOWER ${name} dialect)
  set(LLVM_TARGET_DEFINITIONS ${name}/${name}.td)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${name})
  foreach(pair IN LISTS ARGN)
    string(REPLACE ":" ";" pair ${pair})
    list(GET pair 0 part)
    list(GET pair 1 generator)
    set(flags -dialect=${dialect} -attrdefs-dialect=${dialect} -typedefs-dialect=${dialect}
              -I${PROJECT_SOURCE_DIR} -I${MLIR_INCLUDE_DIR})
    mlir_tablegen(${name}/${name}${part}.h.inc -gen-${generator}-decls ${flags})
    mlir_tablegen(${name}/${name}${part}.cpp.inc -gen-${generator}-defs ${flags})
  endforeach()
  add_public_tablegen_target(modelc-${dialect}-tablegen)
  add_dependencies(modelc-dialects modelc-${dialect}-tablegen)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
add_library(modelc-dialects STATIC ${sources})

modelc_tablegen(Base Dialect:dialect Attrs:attrdef)
modelc_tablegen(Graph Dialect:dialect Attrs:attrdef Enums:enum Interfaces:op-interface
                AttrInterfaces:attr-interface Ops:op)
modelc_tablegen(Tile Dialect:dialect Attrs:attrdef Enums:enum Types:typedef Ops:op)
modelc_tablegen(Kernel Dialect:dialect Types:typedef Ops:op)
modelc_tablegen(Schedule Dialect:dialect Enums:enum Types:typedef Ops:op)

target_include_directories(modelc-dialects PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(modelc-dialects SYSTEM PUBLIC
  ${PROJECT_BINARY_DIR} ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS})
if(NOT LLVM_ENABLE_RTTI)
  target_compile_options(modelc-dialects PUBLIC $<IF:$<BOOL:${MSVC}>,/GR-,-fno-rtti>)
endif()
# Higher levels double the build time of MLIR's templates and gain nothing measurable.
target_compile_options(modelc-dialects PUBLIC $<$<CONFIG:Release>:-O1>)
if(MSVC)
  target_compile_options(modelc-dialects PUBLIC /bigobj /utf-8)
endif()
target_precompile_headers(modelc-dialects PRIVATE <dialects/Precompiled.h>)

# Mesa's drivers load an LLVM of their own into the same process. Two shared ones would bind to each
# other's unique symbols and crash, so ours is linked statically wherever the archives exist.
if(TARGET LLVMSupport AND TARGET LLVMCore)
  get_directory_property(libraries DIRECTORY ${PROJECT_SOURCE_DIR} IMPORTED_TARGETS)
  foreach(library IN LISTS libraries)
    get_target_property(needs ${library} INTERFACE_LINK_LIBRARIES)
    if(needs)
      list(TRANSFORM needs REPLACE "^LLVM$" LLVMCore)
      set_target_properties(${library} PROPERTIES INTERFACE_LINK_LIBRARIES "${needs}")
    endif()
  endforeach()
endif()
target_link_libraries(modelc-dialects PUBLIC
  MLIRArithToSPIRV MLIRArithTransforms MLIRFuncDialect MLIRLinalgDialect MLIRMathToSPIRV
  MLIROptLib MLIRSCFToSPIRV MLIRSCFTransforms MLIRSPIRVSerialization MLIRTransforms
  MLIRVectorToSPIRV)
target_link_libraries(modelc-dialects PRIVATE modelc-schema)
target_link_options(modelc-dialects PUBLIC $<$<PLATFORM_ID:Linux>:LINKER:--gc-sections>)
