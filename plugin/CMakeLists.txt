gkfuse_layer(plugin PUBLIC gkfuse_backends gkfuse_formats PRIVATE spdlog::spdlog)

add_subdirectory(api)
add_subdirectory(mindspore)
add_subdirectory(torch)
