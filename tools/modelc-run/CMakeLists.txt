add_executable(modelc-run Main.cpp)
target_link_libraries(modelc-run PRIVATE modelc-host)
modelc_prepare_for_windows(modelc-run)
