"""GLSL shaders from the shaders folder."""

from importlib import resources
from typing import Any

from OpenGL import GL

Uniform = bool | int | float | tuple[float, ...]
_VECTOR_SETTERS = {2: GL.glUniform2f, 3: GL.glUniform3f, 4: GL.glUniform4f}


class Shader:
    def __init__(self, vertex: str, fragment: str, defines: tuple[str, ...]) -> None:
        self._id = GL.glCreateProgram()
        self._values: dict[str, Uniform] = {}
        self._locations: dict[str, int] = {}
        header = "#version 330 core\n" + "".join(f"#define {name}\n" for name in defines)
        for name, kind in ((vertex, GL.GL_VERTEX_SHADER), (fragment, GL.GL_FRAGMENT_SHADER)):
            text = resources.files("culens.shaders").joinpath(name).read_text("utf-8")
            shader = GL.glCreateShader(kind)
            GL.glShaderSource(shader, header + text)
            GL.glCompileShader(shader)
            if not GL.glGetShaderiv(shader, GL.GL_COMPILE_STATUS):
                raise RuntimeError(f"{name} did not compile: {GL.glGetShaderInfoLog(shader)!r}")
            GL.glAttachShader(self._id, shader)
            GL.glDeleteShader(shader)
        GL.glLinkProgram(self._id)
        if not GL.glGetProgramiv(self._id, GL.GL_LINK_STATUS):
            raise RuntimeError(f"{fragment} did not link: {GL.glGetProgramInfoLog(self._id)!r}")

    def use(self, **uniforms: Uniform) -> None:
        """Sends only the values that changed, which during a drag is none."""
        GL.glUseProgram(self._id)
        for name, value in uniforms.items():
            if self._values.get(name) != value:
                self._values[name] = value
                self._set(name, value)

    def delete(self) -> None:
        GL.glDeleteProgram(self._id)

    def _set(self, name: str, value: Uniform) -> None:
        if name not in self._locations:
            self._locations[name] = GL.glGetUniformLocation(self._id, name)
        location = self._locations[name]
        if isinstance(value, tuple):
            _VECTOR_SETTERS[len(value)](location, *value)
        elif isinstance(value, float):
            GL.glUniform1f(location, value)
        else:
            GL.glUniform1i(location, int(value))


class Shaders:
    """One context's shaders, each compiled when it is first used, and what they draw with.

    Options are defines and not uniforms, because a software rasteriser runs both sides of a branch.
    """

    def __init__(self) -> None:
        self._shaders: dict[tuple[Any, ...], Shader] = {}
        self.vertex_array = int(GL.glGenVertexArrays(1))
        self._framebuffer = int(GL.glGenFramebuffers(1))

    def get(self, vertex: str, fragment: str, **options: bool) -> Shader:
        key = vertex, fragment, tuple(name.upper() for name, on in options.items() if on)
        if key not in self._shaders:
            self._shaders[key] = Shader(*key)
        return self._shaders[key]

    def draw_into(self, texture: int, size: tuple[int, int]) -> None:
        GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, self._framebuffer)
        GL.glFramebufferTexture(GL.GL_FRAMEBUFFER, GL.GL_COLOR_ATTACHMENT0, texture, 0)
        GL.glViewport(0, 0, *size)

    def delete(self) -> None:
        GL.glDeleteFramebuffers(1, [self._framebuffer])
        while self._shaders:
            self._shaders.popitem()[1].delete()
        GL.glDeleteVertexArrays(1, [self.vertex_array])
