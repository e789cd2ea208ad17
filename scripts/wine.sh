# Sourced by ./dev. Builds culens for Windows in .wine, and runs its tests there.

test_under_wine() {
  local home=$root/.wine python=$root/.wine/python
  need_system_packages "${test_packages[@]}" "wine wine64 wine wine" "xvfb-run xvfb xorg-x11-server-Xvfb xorg-server-xvfb"
  command -v micromamba >/dev/null || { echo "This needs micromamba, for conda-forge's Windows Python." >&2; exit 1; }
  need_uv
  # NumPy needs more of the C runtime than Wine 8 has, so conda-forge's takes its place.
  export WINEPREFIX=$home/prefix WINEDEBUG=-all WINEDLLOVERRIDES="mscoree=;mshtml=;winedbg.exe=;ucrtbase=n,b" LC_ALL=C.UTF-8
  [[ -f $python/python.exe ]] || micromamba create --quiet --yes --platform win-64 --prefix "$python" \
    --channel conda-forge python=3.13 pip >&2
  # Python asks WMI for the machine's name, which crashes Wine 8. It does without.
  rm -f "$python/DLLs/_wmi.pyd"
  cd "$root"
  # Later versions of Qt and of Typer need libraries of Windows that Wine 8 lacks.
  uv pip install --quiet --target "$python/Lib/site-packages" --python-platform windows --python-version 3.13 \
    --only-binary :all: --requirements pyproject.toml --extra heif --extra raw --extra video \
    'PySide6-Essentials==6.8.*' 'typer<0.26' pip cuda-bindings hypothesis matplotlib ml-dtypes pytest pytest-qt pytest-timeout pytest-xdist scikit-image tevclient
  rm -rf "$home/dist"
  uv build --quiet --out-dir "$home/dist"
  export WINEPATH="Z:$python;Z:$python/Library/bin"
  # The emulator of a card is built for Linux.
  (($#)) || set -- -k "not emulated" tests/files \
    tests/{cli,exporting,library} tests/api/test_{api,inputs}.py tests/test_windows.py
  # Only Windows' own pip makes the launchers.
  xvfb-run --auto-servernum --server-args="-screen 0 2560x1440x24" sh -c '
    python=$1 wheel=$2; shift 2
    wine winecfg -v win10
    wine "$python" -m pip install --quiet --no-index --no-deps --force-reinstall "Z:$wheel" &&
      wine "$python" -m pytest "$@"' sh "$python/python.exe" "$home"/dist/*.whl "$@" 2>&1 </dev/null | cat
}
