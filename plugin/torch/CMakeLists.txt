# It needs no part of PyTorch to build. The rest of the back end is in plugin/python/gkfuse/torch.
add_library(gkfuse_torch MODULE threads.cc)
set_target_properties(gkfuse_torch PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
