# What the runtime is built from: flatc, and the headers of FlatBuffers and Vulkan. None of them is
# linked, so a cross build takes them from the building machine.

# A machine that has run ./dev needs nothing installed: its toolchain is the last place searched.
if(DEFINED ENV{MODELC_CACHE_DIR})
  set(cache $ENV{MODELC_CACHE_DIR})
elseif(DEFINED ENV{XDG_CACHE_HOME})
  set(cache $ENV{XDG_CACHE_HOME}/modelc-dev)
else()
  set(cache $ENV{HOME}/.cache/modelc-dev)
endif()
file(GLOB toolchains ${cache}/modelc-*)
set(MODELC_TOOLCHAINS ${toolchains} CACHE INTERNAL "")

find_program(MODELC_FLATC flatc PATHS ${toolchains} PATH_SUFFIXES bin NO_CMAKE_FIND_ROOT_PATH)
# Generated code accepts only the headers of its own release, which lie beside flatc.
if(MODELC_FLATC)
  file(REAL_PATH ${MODELC_FLATC} flatc)
  cmake_path(GET flatc PARENT_PATH programs)
  cmake_path(GET programs PARENT_PATH flatc_prefix)
  find_path(MODELC_FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h
    PATHS ${flatc_prefix}/include NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
  find_path(MODELC_FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h CMAKE_FIND_ROOT_PATH_BOTH)
endif()

# An SDK named by VULKAN_SDK comes before anything else, which find_package(Vulkan) does not promise.
if(DEFINED ENV{VULKAN_SDK})
  find_path(MODELC_VULKAN_INCLUDE_DIR vulkan/vulkan_core.h
    PATHS ENV VULKAN_SDK PATH_SUFFIXES include Include NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
endif()
find_path(MODELC_VULKAN_INCLUDE_DIR vulkan/vulkan_core.h
  PATHS ${flatc_prefix} ${toolchains} PATH_SUFFIXES include CMAKE_FIND_ROOT_PATH_BOTH)

set(missing)
foreach(variable MODELC_FLATC MODELC_FLATBUFFERS_INCLUDE_DIR MODELC_VULKAN_INCLUDE_DIR)
  if(NOT ${variable})
    list(APPEND missing ${variable})
  endif()
endforeach()
if(missing)
  list(JOIN missing ", " missing)
  message(FATAL_ERROR
    "The modelc runtime needs flatc, the FlatBuffers headers and the Vulkan headers. "
    "Set ${missing}, or install them:\n"
    "  apt install flatbuffers-compiler libflatbuffers-dev libvulkan-dev\n"
    "  brew install flatbuffers vulkan-headers\n"
    "  vcpkg install flatbuffers vulkan-headers\n"
    "On Linux, `./dev build modelc-runtime` in modelc's checkout gets them too, without root.")
endif()

set(MODELC_FLATBUFFERS_HEADERS ${MODELC_FLATBUFFERS_INCLUDE_DIR})
set(MODELC_VULKAN_HEADERS ${MODELC_VULKAN_INCLUDE_DIR})
if(CMAKE_CROSSCOMPILING)
  # The building machine's own C library may lie in the same folders, and must stay out of sight.
  set(copies ${CMAKE_CURRENT_BINARY_DIR}/borrowed)
  file(GLOB folders ${MODELC_FLATBUFFERS_INCLUDE_DIR}/flatbuffers
       ${MODELC_VULKAN_INCLUDE_DIR}/vulkan ${MODELC_VULKAN_INCLUDE_DIR}/vk_video)
  file(COPY ${folders} DESTINATION ${copies} FILES_MATCHING PATTERN *.h)
  set(MODELC_FLATBUFFERS_HEADERS ${copies})
  set(MODELC_VULKAN_HEADERS ${copies})
endif()
