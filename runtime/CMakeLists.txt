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
  src/api/Api.cpp
  src/api/GuestApi.cpp
  src/bundle/Bundle.cpp
  src/bundle/FileVerifier.cpp
  src/bundle/ScheduleVerifier.cpp
  src/bundle/Sizes.cpp
  src/bundle/Spirv.cpp
  src/bundle/WellFormed.cpp
  src/model/Model.cpp
  src/model/ProgramChoice.cpp
  src/model/Weights.cpp
  src/run/Costs.cpp
  src/run/Frame.cpp
  src/run/Generator.cpp
  src/run/GuestFrame.cpp
  src/run/Images.cpp
  src/run/InputMatcher.cpp
  src/run/Loader.cpp
  src/run/Ports.cpp
  src/run/Profiler.cpp
  src/run/Run.cpp
  src/run/Runner.cpp
  src/run/SelfCheck.cpp
  src/run/Session.cpp
  src/run/States.cpp
  src/run/Walker.cpp
  src/support/Error.cpp
  src/support/Fork.cpp
  src/support/Platform$<$<BOOL:${WIN32}>:Windows>.cpp
  src/vulkan/Buffer.cpp
  src/vulkan/CommandList.cpp
  src/vulkan/Descriptors.cpp
  src/vulkan/Device.cpp
  src/vulkan/FeatureChain.cpp
  src/vulkan/Functions.cpp
  src/vulkan/HalfConverter.cpp
  src/vulkan/HostBuffer.cpp
  src/vulkan/Instance.cpp
  src/vulkan/MemoryPool.cpp
  src/vulkan/MemoryTypes.cpp
  src/vulkan/PhysicalDevice.cpp
  src/vulkan/Pipeline.cpp
  src/vulkan/PipelineCache.cpp
  src/vulkan/Quirks.cpp
  src/vulkan/Seal.cpp
  src/vulkan/Submitter.cpp
  src/vulkan/Timestamps.cpp)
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
  set(smallest $<IF:$<CXX_COMPILER_ID:Clang,AppleClang>,-Oz,-Os>)
  target_compile_options(modelc-runtime-objects PRIVATE -fno-exceptions -fno-rtti
    -ffunction-sections -fdata-sections $<$<NOT:$<CONFIG:Debug>>:${smallest}>)
  # These visit every weight or every dispatch, and need their helpers inlined.
  set_source_files_properties(src/bundle/FileVerifier.cpp src/bundle/Sizes.cpp src/run/Frame.cpp
    src/run/Run.cpp src/vulkan/CommandList.cpp src/vulkan/Seal.cpp PROPERTIES
    COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-Os>)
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

# The shared library is much smaller if it is optimised as a whole. The static one keeps plain
# objects, which any compiler can link.
if(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
  include(CheckCXXCompilerFlag)
  set(CMAKE_REQUIRED_LINK_OPTIONS -flto)
  check_cxx_compiler_flag(-flto MODELC_LINKER_OPTIMISES)
  unset(CMAKE_REQUIRED_LINK_OPTIONS)
endif()
if(MODELC_LINKER_OPTIMISES AND NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
  add_library(modelc-runtime SHARED)
  foreach(property SOURCES COMPILE_DEFINITIONS COMPILE_OPTIONS CXX_SCAN_FOR_MODULES
                   CXX_VISIBILITY_PRESET VISIBILITY_INLINES_HIDDEN)
    get_target_property(value modelc-runtime-objects ${property})
    set_property(TARGET modelc-runtime PROPERTY ${property} "${value}")
  endforeach()
  target_link_libraries(modelc-runtime PRIVATE $<BUILD_INTERFACE:modelc-runtime-internals>)
  # CMake's own switch would give Clang's thin kind, which saves less.
  target_compile_options(modelc-runtime PRIVATE -flto)
  target_link_options(modelc-runtime PRIVATE -flto)
  # As one file, the second compilation takes a fifth of the time.
  set_target_properties(modelc-runtime PROPERTIES
    UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 EXPORT_COMPILE_COMMANDS OFF)
else()
  add_library(modelc-runtime SHARED $<TARGET_OBJECTS:modelc-runtime-objects>)
endif()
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
