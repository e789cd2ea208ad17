# Sourced by ./dev. Installs culens in .lowest with the oldest of everything that it declares, and tests that.

test_lowest_versions() {
  local home=$root/.lowest folder search
  need_system_packages "${window_packages[@]}" "${test_packages[@]}"
  need_uv
  cd "$root"
  search=$PATH
  for folder in "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.11*/bin; do search=$folder:$search; done
  PATH=$search uv venv --quiet --clear --no-project --python 3.11 "$home"
  export VIRTUAL_ENV=$home PATH=$home/bin:$PATH
  uv pip install --quiet --resolution lowest-direct --requirements pyproject.toml \
    --extra dask --extra heif --extra raw --extra select --extra video --group compiler
  # What only the tests need must leave those versions alone.
  uv pip freeze --quiet >"$home/lowest.txt"
  uv build --quiet --out-dir "$home/dist"
  uv pip install --quiet --constraints "$home/lowest.txt" "$home"/dist/*.whl \
    distributed flip-evaluator hypothesis ipykernel matplotlib ml-dtypes pytest pytest-qt pytest-timeout pytest-xdist scikit-image tevclient
  unset DISPLAY WAYLAND_DISPLAY PYTHONDONTWRITEBYTECODE
  (($#)) || set -- -k "not emulated and (uint8-3- or float32-3- or not its_reference)" tests/files tests/promises \
    tests/filters/test_catalogue.py::test_matches_its_reference tests/cli/test_apply_command.py tests/api/test_inputs.py \
    tests/engine/test_kernel_cache.py tests/files/video/test_reading.py tests/ui/window/test_main_job.py
  pytest --numprocesses auto --maxprocesses 8 --dist worksteal "$@"
}
