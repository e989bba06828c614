add_subdirectory(schema)

# Only the headers are needed: the loader is opened at run time. An SDK named by VULKAN_SDK comes
# before anything else, which find_package(Vulkan) does not promise.
if(DEFINED ENV{VULKAN_SDK})
  find_path(MODELC_VULKAN_INCLUDE_DIR vulkan/vulkan_core.h
    PATHS ENV VULKAN_SDK PATH_SUFFIXES include Include NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
endif()
find_path(MODELC_VULKAN_INCLUDE_DIR vulkan/vulkan_core.h REQUIRED)
find_package(Threads REQUIRED)

# The runtime's private headers, for its own sources and its tests.
add_library(modelc-runtime-internals INTERFACE)
target_include_directories(modelc-runtime-internals INTERFACE include src)
target_include_directories(modelc-runtime-internals SYSTEM INTERFACE ${MODELC_VULKAN_INCLUDE_DIR})
target_link_libraries(modelc-runtime-internals INTERFACE modelc-schema)

add_library(modelc-runtime-objects OBJECT
  src/Api.cpp
  src/Buffer.cpp
  src/Bundle.cpp
  src/Device.cpp
  src/Error.cpp
  src/FileVerifier.cpp
  src/Frame.cpp
  src/HostTensors.cpp
  src/InputMatcher.cpp
  src/Instance.cpp
  src/Model.cpp
  src/PhysicalDevice.cpp
  src/Pipeline.cpp
  src/Platform.cpp
  src/Profiler.cpp
  src/ProgramChoice.cpp
  src/Runner.cpp
  src/ScheduleVerifier.cpp
  src/Session.cpp
  src/Sizes.cpp
  src/Spirv.cpp
  src/Submitter.cpp
  src/Vulkan.cpp
  src/Weights.cpp)
target_link_libraries(modelc-runtime-objects PRIVATE modelc-runtime-internals)
target_compile_definitions(modelc-runtime-objects PRIVATE MODELC_VERSION="${PROJECT_VERSION}")
target_compile_options(modelc-runtime-objects PRIVATE
  -fno-exceptions -fno-rtti -ffunction-sections -fdata-sections)
set_target_properties(modelc-runtime-objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

add_library(modelc-runtime SHARED $<TARGET_OBJECTS:modelc-runtime-objects>)
add_library(modelc-runtime-static STATIC $<TARGET_OBJECTS:modelc-runtime-objects>)
foreach(library modelc-runtime modelc-runtime-static)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME modelc)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endforeach()
add_library(modelc::runtime ALIAS modelc-runtime)
add_library(modelc::runtime-static ALIAS modelc-runtime-static)

# The shared library is loaded into processes that may hold an older libstdc++, so it brings its
# own and shows none of it.
if(NOT APPLE)
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/src/Exports.map)
  target_link_options(modelc-runtime PRIVATE
    -static-libstdc++ -static-libgcc LINKER:--gc-sections LINKER:--version-script=${exports})
  set_target_properties(modelc-runtime PROPERTIES LINK_DEPENDS ${exports})
endif()
