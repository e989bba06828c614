# What `./dev shaders` runs on Mesa's drivers. It is not installed.
add_executable(modelc-pipelines Main.cpp Statistics.cpp)
target_link_libraries(modelc-pipelines
  PRIVATE modelc-host-standalone modelc-runtime-internals ${CMAKE_DL_LIBS})

find_path(MODELC_LIBDRM_INCLUDE_DIR libdrm/i915_drm.h)
if(MODELC_LIBDRM_INCLUDE_DIR AND NOT CMAKE_CROSSCOMPILING)
  add_library(modelc-intel-shim MODULE IntelShim.c)
  target_include_directories(modelc-intel-shim SYSTEM PRIVATE
    ${MODELC_LIBDRM_INCLUDE_DIR} ${MODELC_LIBDRM_INCLUDE_DIR}/libdrm)
endif()
