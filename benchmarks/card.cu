#include "framework/pixels.cuh"

KERNEL spin(const Arguments arguments) {
  for (const long long end = clock64() + arguments.cycles; clock64() < end;) {}
}
