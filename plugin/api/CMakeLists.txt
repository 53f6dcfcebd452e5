add_library(gkfuse_api SHARED call_api.cc compiler_api.cc graph_api.cc region_api.cc)
target_compile_definitions(gkfuse_api PRIVATE GKFUSE_VERSION="${PROJECT_VERSION}")
target_include_directories(gkfuse_api INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_link_libraries(gkfuse_api PRIVATE gkfuse_plugin)
# A host may be built with the other string ABI, so none of our templates may meet its own.
target_link_options(gkfuse_api PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# Its threads sleep in its code for as long as the process lives.
target_link_options(gkfuse_api PRIVATE LINKER:-z,nodelete)
set_target_properties(gkfuse_api PROPERTIES
  OUTPUT_NAME gkfuse
  SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
