find_package(Threads REQUIRED)

# It is all headers, so a cross build takes it from the building machine, as it does Vulkan's.
find_path(MODELC_JSON_INCLUDE_DIR nlohmann/json.hpp
  PATHS ${MODELC_TOOLCHAINS} PATH_SUFFIXES include CMAKE_FIND_ROOT_PATH_BOTH)
if(NOT MODELC_JSON_INCLUDE_DIR)
  message(FATAL_ERROR
    "modelc-run needs the headers of nlohmann/json. Set MODELC_JSON_INCLUDE_DIR, or install them:\n"
    "  apt install nlohmann-json3-dev\n"
    "-DMODELC_BUILD_TOOLS=OFF builds the runtime without modelc-run.")
endif()
# A copy keeps the other headers of that folder out of sight.
file(COPY ${MODELC_JSON_INCLUDE_DIR}/nlohmann DESTINATION borrowed)

# The page of `inspect --html`, as a C++ string.
set(page ${CMAKE_CURRENT_SOURCE_DIR}/Commands/InspectPage.html)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
file(READ ${page} text)
file(CONFIGURE OUTPUT InspectPage.inc @ONLY CONTENT
     "#include <string_view>\nconstexpr std::string_view kPage = R\"page(@text@)page\";\n")

file(GLOB sources CONFIGURE_DEPENDS *.cpp Cases/*.cpp Commands/*.cpp Console/*.cpp Files/*.cpp Trials/*.cpp)
add_library(modelc-host-core OBJECT ${sources})
# Files include each other as "host/Tensor.h".
target_include_directories(modelc-host-core PUBLIC .. PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(modelc-host-core SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR}/borrowed)
target_link_libraries(modelc-host-core
  PUBLIC modelc::runtime-static modelc-schema PRIVATE Threads::Threads)

# The same commands twice: Decoders/Decoders.h has the difference.
add_library(modelc-host-standalone STATIC EXCLUDE_FROM_ALL Decoders/Standalone.cpp)
target_link_libraries(modelc-host-standalone PUBLIC modelc-host-core)
if(NOT MODELC_BUILD_COMPILER)
  add_library(modelc-host ALIAS modelc-host-standalone)
  return()
endif()

find_package(libjpeg-turbo 3 REQUIRED CONFIG)
find_package(miniz REQUIRED CONFIG)
find_package(PNG REQUIRED)
find_package(Protobuf REQUIRED CONFIG)
find_package(ONNX REQUIRED CONFIG)
find_library(MODELC_EXIF_LIBRARY exif REQUIRED)
add_library(modelc-host STATIC Decoders/Images.cpp Decoders/TensorProto.cpp Decoders/Zip.cpp)
target_link_libraries(modelc-host PUBLIC modelc-host-core
  PRIVATE libjpeg-turbo::turbojpeg miniz::miniz ONNX::onnx_proto PNG::PNG protobuf::libprotobuf
          ${MODELC_EXIF_LIBRARY})
