"""The canvas: frames from the render worker, shown with OpenGL."""
