# Sourced by ./dev. Each entry is: a library or command to look for, its Debian, Fedora and Arch package.

window_packages=(
  "libEGL.so.1 libegl1 libglvnd-egl libglvnd"
  "libGL.so.1 libgl1 libglvnd-glx libglvnd"
  "libOpenGL.so.0 libopengl0 libglvnd-opengl libglvnd"
  "libdbus-1.so.3 libdbus-1-3 dbus-libs dbus"
  "libfontconfig.so.1 libfontconfig1 fontconfig fontconfig"
  "libglib-2.0.so.0 libglib2.0-0 glib2 glib2"
  "libxcb-cursor.so.0 libxcb-cursor0 xcb-util-cursor xcb-util-cursor"
  "libxcb-icccm.so.4 libxcb-icccm4 xcb-util-wm xcb-util-wm"
  "libxcb-keysyms.so.1 libxcb-keysyms1 xcb-util-keysyms xcb-util-keysyms"
  "libxcb-shape.so.0 libxcb-shape0 libxcb libxcb"
  "libxkbcommon-x11.so.0 libxkbcommon-x11-0 libxkbcommon-x11 libxkbcommon-x11"
)
compiler_package="g++ g++ gcc-c++ gcc"
test_packages=(
  "$compiler_package"
  "Xvfb xvfb xorg-x11-server-Xvfb xorg-server-xvfb"
  "xdotool xdotool xdotool xdotool"
  "exiftool libimage-exiftool-perl perl-Image-ExifTool perl-image-exiftool"
  "libGLX_mesa.so.0 libglx-mesa0 mesa-libGL mesa"
)

has_library() {
  PATH=$PATH:/sbin:/usr/sbin ldconfig -p | grep -F "$1 " >/dev/null
}

# Installs what is missing where that takes no password. Otherwise prints the command and stops.
need_system_packages() {
  local entry wanted debian fedora arch for_debian="" for_fedora="" for_arch="" install
  for entry in "$@"; do
    read -r wanted debian fedora arch <<<"$entry"
    if ! command -v "$wanted" >/dev/null && ! has_library "$wanted"; then
      for_debian+=" $debian" for_fedora+=" $fedora" for_arch+=" $arch"
    fi
  done
  [[ -n $for_debian ]] || return 0
  if command -v dnf >/dev/null; then
    install="dnf install -y$for_fedora"
  elif command -v pacman >/dev/null; then
    install="pacman -S --needed --noconfirm$for_arch"
  else
    install="apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq$for_debian"
  fi
  if ((EUID == 0)); then
    sh -c "$install" >&2
  elif sudo -n true 2>/dev/null; then
    sudo sh -c "$install" >&2
  else
    printf 'culens needs system packages. Run this, then try again:\n  sudo sh -c "%s"\n' "$install" >&2
    exit 1
  fi
}
