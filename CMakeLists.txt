cmake_minimum_required(VERSION 3.28)
project(gkfuse VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

if(NOT GKFUSE_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  set(GKFUSE_PYTHON ${Python_EXECUTABLE})
endif()

# The folder of an installed Python package. Halide and MindSpore come as wheels.
function(gkfuse_find_wheel variable package)
  execute_process(
    COMMAND ${GKFUSE_PYTHON} -c
            "import importlib.util as u; print(u.find_spec('${package}').submodule_search_locations[0], end='')"
    WORKING_DIRECTORY ${PROJECT_BINARY_DIR} OUTPUT_VARIABLE folder COMMAND_ERROR_IS_FATAL ANY)
  set(${variable} ${folder} PARENT_SCOPE)
endfunction()

# The interpreter's arithmetic must not be contracted into FMA.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)

# A layer is a static library of one folder. It may include only the layers that it links.
function(gkfuse_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$|/plugin/(api|mindspore)/[^/]*$")
  add_library(gkfuse_${name} STATIC ${sources})
  target_include_directories(gkfuse_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(gkfuse_${name} ${ARGN})
endfunction()

foreach(layer ir expanders dialects formats fusion schedule runtime backends plugin tools)
  add_subdirectory(${layer})
endforeach()
include(tools/install.cmake)

option(BUILD_TESTING "Build the tests, which need more packages" OFF)
include(CTest)
if(BUILD_TESTING)
  add_executable(softmax examples/softmax.c)
  target_link_libraries(softmax PRIVATE gkfuse_api)
  set_target_properties(softmax PROPERTIES LINKER_LANGUAGE CXX)  # For the sanitizers' libraries.
  add_subdirectory(tests)
endif()
