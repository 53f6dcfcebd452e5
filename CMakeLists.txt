cmake_minimum_required(VERSION 3.28)
project(gkfuse VERSION 0.1.0 LANGUAGES CXX)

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

# The interpreter's arithmetic must not be contracted into FMA.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)

# A layer is a static library of one folder. It may include only the layers that it links.
function(gkfuse_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(gkfuse_${name} STATIC ${sources})
  target_include_directories(gkfuse_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(gkfuse_${name} ${ARGN})
endfunction()

foreach(layer ir formats expanders fusion schedule backends plugin tools)
  add_subdirectory(${layer})
endforeach()

include(CTest)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
