# docs/guide/godot.md says how to build this.
cmake_minimum_required(VERSION 3.24)
project(modelc-godot LANGUAGES CXX)
find_package(modelc REQUIRED)
find_package(Vulkan REQUIRED)
find_path(GODOT_INTERFACE_DIR gdextension_interface.h PATHS ${CMAKE_CURRENT_SOURCE_DIR} REQUIRED)

add_library(modelc-godot MODULE native/Extension.cpp native/Godot.cpp native/TexturePass.cpp)
target_include_directories(modelc-godot SYSTEM PRIVATE ${GODOT_INTERFACE_DIR})
target_link_libraries(modelc-godot PRIVATE modelc::runtime-static Vulkan::Vulkan)
target_compile_features(modelc-godot PRIVATE cxx_std_20)
set_target_properties(modelc-godot PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/project/addons/modelc)

# Godot 4.6 crashes at the end of a headless import in which it first finds any extension.
set(known ${CMAKE_CURRENT_SOURCE_DIR}/project/.godot/extension_list.cfg)
if(NOT EXISTS ${known})
  file(WRITE ${known} "res://addons/modelc/modelc.gdextension\n")
endif()
