find_package(Threads REQUIRED)

# The page of `inspect --html`, as a C++ string.
set(page ${CMAKE_CURRENT_SOURCE_DIR}/Commands/InspectPage.html)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
file(READ ${page} text)
file(CONFIGURE OUTPUT InspectPage.inc @ONLY CONTENT
     "#include <string_view>\nconstexpr std::string_view kPage = R\"page(@text@)page\";\n")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(modelc-host STATIC ${sources})
# Files include each other as "host/Tensor.h".
target_include_directories(modelc-host PUBLIC .. PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(modelc-host PUBLIC modelc::runtime-static PRIVATE modelc-schema Threads::Threads)
