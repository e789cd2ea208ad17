// Memory is handed out in whole multiples of 16 bytes.
KERNEL clear(const Arguments arguments) {
  const int index = thread_position(arguments).x;
  if (index < arguments.count) arguments.quads[index] = {};
}
