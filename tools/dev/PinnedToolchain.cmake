# An initial cache, for `cmake -C`, with which pip builds in the toolchain of ./dev. That is created
# if it is missing. Settings that the build folder already has stay.

# pip's isolation is for its own Python. It would empty the path of the toolchain's too.
unset(ENV{PYTHONPATH})
execute_process(COMMAND ${Python_EXECUTABLE} -I ${CMAKE_CURRENT_LIST_DIR}/../../dev cmake-cache
                OUTPUT_VARIABLE settings COMMAND_ERROR_IS_FATAL ANY)
cmake_language(EVAL CODE "${settings}")
