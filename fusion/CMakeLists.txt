gkfuse_layer(fusion PUBLIC gkfuse_ir)
