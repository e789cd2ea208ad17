#!/usr/bin/env bash
# Puts culens in the application menu and in "Open With", for this user.
# Usage: install_desktop_entry.sh [PROGRAM]      By default the culens on PATH, else that of ./dev.
#        install_desktop_entry.sh --remove
set -euo pipefail
root=$(dirname "$(dirname "$(readlink -f "$0")")")
data=${XDG_DATA_HOME:-$HOME/.local/share}
entry=$data/applications/culens.desktop icon=$data/icons/hicolor/scalable/apps/culens.svg

update_associations() {
  if command -v update-desktop-database >/dev/null; then update-desktop-database "$data/applications"; fi
}

if [[ ${1:-} == --remove ]]; then
  [[ -f $entry ]] || { echo "$entry is not installed"; exit; }
  rm -f "$entry" "$icon"
  update_associations
  echo "Removed $entry"
  exit
fi

program=$(realpath --no-symlinks --canonicalize-missing "${1:-$(command -v culens || echo "$root/.venv/bin/culens")}")
[[ -f $program && -x $program ]] || { echo "$program is no program; install culens first" >&2; exit 1; }

# The desktop does not know the shell's PATH. Exec is unescaped twice: as a string, then as words.
quoted=$(sed 's/["`$\\]/\\&/g; s/\\/\\\\/g; s/%/%%/g' <<<"$program")
install -D -m 644 "$root/assets/culens.svg" "$icon"
mkdir -p "$data/applications"
{
  grep -v '^Exec=' "$root/assets/culens.desktop"
  printf 'Exec="%s" %%F\n' "$quoted"
} >"$entry"
update_associations
echo "Installed $entry"
