cmake_minimum_required(VERSION 3.24)
# An app may add just this folder.
if(NOT PROJECT_NAME STREQUAL "modelc")
  file(STRINGS ../CMakeLists.txt project_line REGEX "^project")
  string(REGEX MATCH "[0-9][0-9.]+" version "${project_line}")
  project(modelc VERSION ${version} LANGUAGES C CXX)
endif()
option(MODELC_INSTALL "Install the runtime" ${PROJECT_IS_TOP_LEVEL})

include(cmake/Dependencies.cmake)
add_subdirectory(schema)

# The runtime's private headers, for its own sources and its tests.
add_library(modelc-runtime-internals INTERFACE)
target_include_directories(modelc-runtime-internals INTERFACE include src)
target_include_directories(modelc-runtime-internals SYSTEM INTERFACE ${MODELC_VULKAN_HEADERS})
target_link_libraries(modelc-runtime-internals INTERFACE modelc-schema)

add_library(modelc-runtime-objects OBJECT
  src/Api.cpp
  src/Buffer.cpp
  src/Bundle.cpp
  src/CommandList.cpp
  src/Costs.cpp
  src/Device.cpp
  src/Error.cpp
  src/FeatureChain.cpp
  src/FileVerifier.cpp
  src/Fork.cpp
  src/Frame.cpp
  src/GuestApi.cpp
  src/GuestFrame.cpp
  src/InputMatcher.cpp
  src/Instance.cpp
  src/Loader.cpp
  src/Model.cpp
  src/PhysicalDevice.cpp
  src/Pipeline.cpp
  src/PipelineCache.cpp
  src/Platform$<$<BOOL:${WIN32}>:Windows>.cpp
  src/Ports.cpp
  src/Profiler.cpp
  src/ProgramChoice.cpp
  src/Quirks.cpp
  src/Run.cpp
  src/Runner.cpp
  src/ScheduleVerifier.cpp
  src/SelfCheck.cpp
  src/Session.cpp
  src/Sizes.cpp
  src/Spirv.cpp
  src/States.cpp
  src/Submitter.cpp
  src/Timestamps.cpp
  src/Vulkan.cpp
  src/Walker.cpp
  src/Weights.cpp)
target_link_libraries(modelc-runtime-objects PRIVATE modelc-runtime-internals)
target_compile_definitions(modelc-runtime-objects PRIVATE MODELC_VERSION="${PROJECT_VERSION}")
if(MINGW)
  # Its C++ programs get C99's printf, but it checks their formats against Microsoft's.
  target_compile_options(modelc-runtime-objects PRIVATE -Wno-format)
endif()
if(UNIX AND CMAKE_SIZEOF_VOID_P EQUAL 4)
  target_compile_definitions(modelc-runtime-objects PRIVATE _FILE_OFFSET_BITS=64)
endif()
if(NOT MSVC)
  # The device does the work, so the host's code is optimised for size.
  target_compile_options(modelc-runtime-objects PRIVATE
    -fno-exceptions -fno-rtti -ffunction-sections -fdata-sections $<$<NOT:$<CONFIG:Debug>>:-Os>)
endif()
if(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
  # Unwind tables would be a fifth of the library. With -g, debuggers get their own.
  target_compile_options(modelc-runtime-objects PRIVATE
    "$<$<NOT:$<CONFIG:Debug>>:-fno-asynchronous-unwind-tables;-fno-unwind-tables>")
endif()
set_target_properties(modelc-runtime-objects PROPERTIES CXX_SCAN_FOR_MODULES OFF
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

# By name, so that a user of the installed package has no other package to find.
set(system_libraries ${CMAKE_DL_LIBS})
if(UNIX AND NOT APPLE AND NOT ANDROID)
  list(APPEND system_libraries pthread m)
endif()

add_library(modelc-runtime SHARED $<TARGET_OBJECTS:modelc-runtime-objects>)
add_library(modelc-runtime-static STATIC $<TARGET_OBJECTS:modelc-runtime-objects>)
foreach(library modelc-runtime modelc-runtime-static)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME modelc)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE ${system_libraries})
endforeach()
add_library(modelc::runtime ALIAS modelc-runtime)
add_library(modelc::runtime-static ALIAS modelc-runtime-static)

include(cmake/Exports.cmake)
if(MODELC_INSTALL)
  include(cmake/Install.cmake)
endif()
