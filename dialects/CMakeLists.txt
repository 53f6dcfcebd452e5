gkfuse_layer(dialects PUBLIC gkfuse_expanders)
