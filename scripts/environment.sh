# Sourced by ./dev. Keeps the Python environment in $venv up to date.

need_uv() {
  export PATH=$PATH:$root/.tools/bin
  command -v uv >/dev/null && return
  python3 -c 'import ensurepip' 2>/dev/null || need_system_packages "ensurepip python3-venv python3 python"
  python3 -m venv "$root/.tools"
  "$root/.tools/bin/pip" install --quiet --disable-pip-version-check 'uv>=0.7,<1' >&2
}

# Python 3.12 or newer is preferred, because JPEG XL needs it.
create_environment() {
  local folder search=$PATH python
  for folder in "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.1[2-9]*/bin; do search=$folder:$search; done
  python=$(PATH=$search uv python find --no-project --system '>=3.12' 2>/dev/null) || python='>=3.11'
  uv venv --quiet --no-project --python "$python" "$venv"
}

# Prints the CUDA major version that suits this machine, or nothing where no NVIDIA driver works.
cuda_version() {
  has_library libcuda.so.1 || return 0
  # CUDA 13 needs driver 580 and compute capability 7.5 on every card.
  nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader 2>/dev/null |
    awk -F', ' '/^[0-9]/ {found = 1; if ($1 + 0 < 580 || $2 + 0 < 7.5) old = 1}
                END {if (found) print old ? 12 : 13}' || true
}

need_environment() {
  local cuda extras=heif,raw,select,video options=(--compile-bytecode) state stamp=$venv/installed-${1:-run}
  cuda=$(cuda_version)
  # A strict editable install, which mypy and import-linter need, links each file by name.
  state=$(cd "$root" && {
    echo "$root $cuda"
    cat pyproject.toml
    find app filters shaders assets -type f -not -name '*.pyc' | sort
  } | cksum)
  [[ -d $root/build && $(cat "$stamp" 2>/dev/null) == "$state" ]] && return
  echo "Setting up culens in $venv" >&2
  need_uv
  [[ -x $venv/bin/python ]] || create_environment
  if [[ -n $cuda ]]; then
    need_system_packages "$compiler_package"
    if "$root/scripts/install_pycuda.sh" "$venv/bin/python" "$cuda"; then
      extras+=,cuda$cuda
    else
      echo "PyCUDA did not build, so culens runs on its CPU engine this time." >&2
      state=incomplete
    fi
  fi
  if [[ ${1:-} == test ]]; then
    options=(--group test)
    [[ $extras == *cuda* ]] || options+=(--group compiler)
    # For mypy alone, which takes four times as long over the stubs of NumPy 2.6.
    uv pip install --quiet --python "$venv/bin/python" --target "$venv/stubs" 'numpy<2.6'
  fi
  (cd "$root" && rm -rf culens.egg-info && uv pip install --quiet --python "$venv/bin/python" \
    --reinstall-package culens --config-settings-package culens:editable_mode=strict \
    --editable ".[$extras]" "${options[@]}")
  rm -f "$venv"/installed-*
  echo "$state" | tee "$venv/installed-run" >"$stamp"
}
