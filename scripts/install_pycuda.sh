#!/usr/bin/env bash
# Builds PyCUDA against the headers in NVIDIA's wheels, so that no CUDA toolkit is needed.
# Usage: install_pycuda.sh PYTHON CUDA_MAJOR_VERSION
set -euo pipefail
if (($# != 2)) || [[ $2 != 1[23] ]]; then
  echo "usage: install_pycuda.sh PYTHON 12|13" >&2
  exit 2
fi
# Absolute, because the build runs in another folder.
python=$("$1" -c 'import sys; print(sys.executable)') cuda=$2
"$python" -c 'import importlib.metadata as packages; packages.version("pycuda")' 2>/dev/null && exit
fail() { echo "PyCUDA needs $1." >&2; exit 1; }
command -v uv >/dev/null || fail "uv for its build: pip install uv"
command -v g++ >/dev/null || fail "a C++ compiler: install the package g++ (Fedora: gcc-c++)"
[[ -f $("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h ]] ||
  fail "Python's headers: install the package python3-dev (Fedora: python3-devel)"
echo "Building PyCUDA, once. This takes about two minutes." >&2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

suffix=""
[[ $cuda != 12 ]] || suffix=-cu12
uv venv --quiet --no-project --python "$python" "$work/tools"
uv pip install --quiet --python "$work/tools/bin/python" pip setuptools wheel numpy \
  "nvidia-cuda-runtime$suffix==$cuda.*" "nvidia-cuda-profiler-api$suffix==$cuda.*"
mkdir "$work/include"
find "$work/tools" \( -name cuda.h -o -name cudaProfiler.h \) -exec cp {} "$work/include" \;
"$work/tools/bin/pip" download --quiet --no-deps --no-binary pycuda --no-build-isolation \
  --dest "$work" 'pycuda>=2025.1.2,<2027' >"$work/log" 2>&1 || { tail -n 20 "$work/log" >&2; exit 1; }
tar -C "$work" -xf "$work"/pycuda-*.tar.gz

# Drivers ship libcuda.so.1 without the name that the linker wants, so an empty library stands in.
g++ -shared -Wl,-soname,libcuda.so.1 -x c /dev/null -o "$work/libcuda.so"
cd "$work"/pycuda-*/
cat >siteconf.py <<SETTINGS
CUDA_ROOT = "$work"
CUDA_ENABLE_CURAND = False
CUDADRV_LIB_DIR = ["$work"]
CXXFLAGS = ["-O1", "-g0", "-w"]
LDFLAGS = ["-s", "-Wl,--no-as-needed,-L$work,-lcuda"]
SETTINGS
"$work/tools/bin/pip" wheel --no-deps --no-build-isolation --wheel-dir "$work" . >"$work/log" 2>&1 ||
  { tail -n 20 "$work/log" >&2; exit 1; }
uv pip install --quiet --python "$python" "$work"/pycuda-*.whl
