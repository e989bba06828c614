# The samples also build on their own, against an installed runtime:
#   cmake -S samples -B build-samples -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.24)
project(modelc-samples LANGUAGES C CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(modelc REQUIRED)
  find_package(glfw3 QUIET)
endif()

add_executable(modelc-sample-classify classify/classify.c)
target_link_libraries(modelc-sample-classify PRIVATE modelc::runtime)

add_executable(modelc-sample-generate language/generate.c)
target_link_libraries(modelc-sample-generate PRIVATE modelc::runtime)

add_executable(modelc-sample-steps spiking/steps.c)
target_link_libraries(modelc-sample-steps PRIVATE modelc::runtime)

add_executable(modelc-sample-voice voice/voice.cpp)
target_link_libraries(modelc-sample-voice PRIVATE modelc::runtime)
set_target_properties(modelc-sample-voice PROPERTIES CXX_STANDARD 17)

# The app's own Vulkan. modelc itself links none.
find_library(SAMPLE_VULKAN_LIBRARY NAMES vulkan vulkan-1 HINTS ENV VULKAN_SDK PATH_SUFFIXES lib Lib)
find_path(SAMPLE_VULKAN_HEADERS vulkan/vulkan_core.h HINTS ENV VULKAN_SDK PATH_SUFFIXES include)
if(NOT SAMPLE_VULKAN_LIBRARY OR NOT SAMPLE_VULKAN_HEADERS)
  message(STATUS "The render sample is left out: it needs the Vulkan loader and headers")
  return()
endif()
add_executable(modelc-sample-render
  render/Denoiser.cpp render/Detector.cpp render/Gpu.cpp render/Painter.cpp render/render.cpp
  render/Snapshot.cpp)
target_include_directories(modelc-sample-render SYSTEM PRIVATE ${SAMPLE_VULKAN_HEADERS})
target_link_libraries(modelc-sample-render PRIVATE modelc::runtime ${SAMPLE_VULKAN_LIBRARY})
target_compile_features(modelc-sample-render PRIVATE cxx_std_20)
if(TARGET glfw)
  target_sources(modelc-sample-render PRIVATE render/Window.cpp)
  target_compile_definitions(modelc-sample-render PRIVATE SAMPLE_HAS_WINDOW)
  target_link_libraries(modelc-sample-render PRIVATE glfw)
endif()
