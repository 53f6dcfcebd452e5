gkfuse_layer(expanders PUBLIC gkfuse_ir)
