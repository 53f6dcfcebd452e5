find_package(CLI11 REQUIRED)
find_package(pugixml REQUIRED)
pkg_check_modules(Graphviz REQUIRED IMPORTED_TARGET libgvc)
pkg_check_modules(RapidJSON REQUIRED IMPORTED_TARGET RapidJSON)

pkg_get_variable(graphviz_libraries libgvc libdir)
find_library(GKFUSE_GRAPHVIZ_CORE gvplugin_core HINTS ${graphviz_libraries}/graphviz REQUIRED)
find_library(GKFUSE_GRAPHVIZ_DOT gvplugin_dot_layout HINTS ${graphviz_libraries}/graphviz REQUIRED)

gkfuse_layer(tools PUBLIC gkfuse_plugin spdlog::spdlog
             PRIVATE PkgConfig::Graphviz ${GKFUSE_GRAPHVIZ_CORE} ${GKFUSE_GRAPHVIZ_DOT} PkgConfig::RapidJSON pugixml::pugixml)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cli/page.html)
file(READ cli/page.html page)
file(CONFIGURE OUTPUT page_html.inc CONTENT [[R"html(@page@)html"]] @ONLY)
target_include_directories(gkfuse_tools PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_executable(gkfuse cli/main.cc)
target_compile_definitions(gkfuse PRIVATE GKFUSE_VERSION="${PROJECT_VERSION}")
target_link_libraries(gkfuse PRIVATE gkfuse_tools CLI11::CLI11)
add_custom_command(TARGET gkfuse POST_BUILD COMMAND gkfuse ops --stubs > ${PROJECT_BINARY_DIR}/ops.pyi)

# Passes spend half their time in glibc's malloc. The sanitizers bring an allocator of their own.
if(NOT CMAKE_CXX_FLAGS_RELEASE MATCHES "-fsanitize")
  find_package(mimalloc REQUIRED)
  target_link_libraries(gkfuse PRIVATE mimalloc)
endif()
