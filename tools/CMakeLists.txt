find_package(CLI11 REQUIRED)
find_package(pugixml REQUIRED)
pkg_check_modules(Graphviz REQUIRED IMPORTED_TARGET libgvc)
pkg_check_modules(RapidJSON REQUIRED IMPORTED_TARGET RapidJSON)

gkfuse_layer(tools PUBLIC gkfuse_plugin spdlog::spdlog PRIVATE PkgConfig::Graphviz PkgConfig::RapidJSON pugixml::pugixml)

add_executable(gkfuse cli/main.cc)
target_compile_definitions(gkfuse PRIVATE GKFUSE_VERSION="${PROJECT_VERSION}")
target_link_libraries(gkfuse PRIVATE gkfuse_tools CLI11::CLI11)

# Passes spend half their time in glibc's malloc. The sanitizers bring an allocator of their own.
if(NOT CMAKE_CXX_FLAGS_RELEASE MATCHES "-fsanitize")
  find_package(mimalloc REQUIRED)
  target_link_libraries(gkfuse PRIVATE mimalloc)
endif()
