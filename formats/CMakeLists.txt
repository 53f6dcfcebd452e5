find_package(Protobuf REQUIRED)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(RapidJSON REQUIRED IMPORTED_TARGET RapidJSON)
pkg_check_modules(xxHash REQUIRED IMPORTED_TARGET libxxhash)

gkfuse_layer(formats PUBLIC gkfuse_dialects
             PRIVATE protobuf::libprotobuf PkgConfig::libzip PkgConfig::RapidJSON PkgConfig::xxHash spdlog::spdlog)
protobuf_generate(TARGET gkfuse_formats PROTOS saved/gkfuse.proto mindir/mindir.proto)
target_include_directories(gkfuse_formats SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# g++ 12 takes each move of an Item for a read of all its variant's alternatives.
target_compile_options(gkfuse_formats PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
