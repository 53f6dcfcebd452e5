# There are two installations. The Python package, which must be asked for as the component `python`, takes Halide from
# its wheel. A plain `cmake --install` brings a copy.
include(CMakePackageConfigHelpers)

set_target_properties(gkfuse gkfuse_api PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/gkfuse;$ORIGIN/../../halide/lib64")
set_target_properties(gkfuse_api PROPERTIES EXPORT_NAME gkfuse)

function(gkfuse_install_notices folder)
  install(FILES LICENSE NOTICE DESTINATION ${folder} ${ARGN})
  get_target_property(halide Halide::Halide LOCATION)
  cmake_path(GET halide PARENT_PATH halide_folder)
  install(FILES ${halide_folder}/../share/doc/Halide/LICENSE.txt DESTINATION ${folder}/licenses RENAME halide ${ARGN})
  foreach(name cli11 eigen3 fmt graphviz mimalloc protobuf pugixml spdlog xxhash)
    install(FILES /usr/share/doc/lib${name}-dev/copyright DESTINATION ${folder}/licenses RENAME ${name} OPTIONAL ${ARGN})
  endforeach()
  install(FILES /usr/share/doc/rapidjson-dev/copyright DESTINATION ${folder}/licenses RENAME rapidjson OPTIONAL ${ARGN})
endfunction()

set(python COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY plugin/python/gkfuse DESTINATION . ${python} PATTERN __pycache__ EXCLUDE)
install(TARGETS gkfuse DESTINATION gkfuse/bin ${python})
install(TARGETS gkfuse_api gkfuse_mindspore DESTINATION gkfuse/lib ${python})
install(FILES plugin/api/gkfuse.h DESTINATION gkfuse/include ${python})
gkfuse_install_notices(gkfuse ${python})

install(TARGETS gkfuse DESTINATION bin)
install(TARGETS gkfuse_api EXPORT gkfuse DESTINATION lib INCLUDES DESTINATION include)
install(IMPORTED_RUNTIME_ARTIFACTS Halide::Halide DESTINATION lib/gkfuse)
install(FILES plugin/api/gkfuse.h DESTINATION include)
install(EXPORT gkfuse NAMESPACE gkfuse:: FILE gkfuse-config.cmake DESTINATION lib/cmake/gkfuse)
write_basic_package_version_file(gkfuse-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/gkfuse-config-version.cmake DESTINATION lib/cmake/gkfuse)
gkfuse_install_notices(share/doc/gkfuse)
