"""OpenGL buffers and textures shared with CUDA."""
