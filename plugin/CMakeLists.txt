gkfuse_layer(plugin PUBLIC gkfuse_backends gkfuse_expanders gkfuse_formats Threads::Threads PRIVATE spdlog::spdlog)

add_subdirectory(api)
add_subdirectory(mindspore)
